openapi: 3.0.3
info:
  title: hutch native API
  version: "1"
  license: {name: Apache-2.0}
  description: |
    HTTP/1.1 on the Unix socket `$HUTCH_HOME/hutch.sock`, which only its owner can use; and over
    TCP with `Authorization: Bearer KEY`. remote.md says what a key may see and ask for.

    Limits: a request head is at most 32 KiB and 100 headers, and a JSON body at most 1 MiB
    (4 MiB to create a box or to allow); both must arrive within 10 seconds of their first byte. A
    command's arguments and environment are at most 256 KiB together. File, tree and stdin bodies are
    streamed, and may be chunked. Unknown or repeated keys and unknown query parameters are refused.
    A null member counts as absent.

    Every response has a `Hutch-Version` header. A client that sends one is refused with
    `version_mismatch` by a daemon of another version, except under `/v1/daemon`.

    A streamed response that fails after its head has been sent ends with an error record where its
    format has one, and otherwise without its last chunk.
security: [{}, {key: []}]
servers:
  - url: http://localhost
paths:
  /v1/daemon:
    get:
      operationId: showDaemon
      responses:
        "200": {description: The daemon., content: {application/json: {schema: {$ref: "#/components/schemas/Daemon"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/daemon/stop:
    post:
      operationId: stopDaemon
      summary: Stop the daemon and leave its boxes running
      responses:
        "204": {description: It is leaving.}
        default: {$ref: "#/components/responses/Error"}
  /v1/metrics:
    get:
      operationId: showMetrics
      summary: The metrics that telemetry.md lists. A key gets those of its principal.
      responses:
        "200": {description: Prometheus's text format., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/cost:
    get:
      operationId: reportCost
      summary: What boxes cost and how they did, as cost.md defines it. A key gets its principal's.
      parameters:
        - {name: principal, in: query, schema: {type: string}}
        - {name: workflow, in: query, schema: {type: string}}
        - {name: profile, in: query, schema: {type: string}}
        - {name: since, in: query, description: "Boxes made at or after this: a date in UTC, an RFC 3339 time, or a duration ago.", schema: {type: string}}
        - {name: until, in: query, description: Boxes made before this., schema: {type: string}}
      responses:
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/CostReport"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/budget:
    parameters:
      - {name: box, in: query, description: Give just one of these four., schema: {type: string}}
      - {name: session, in: query, schema: {type: string}}
      - {name: workflow, in: query, schema: {type: string}}
      - {name: tool, in: query, schema: {type: string}}
      - {name: principal, in: query, description: "Whose session, workflow or tool; by default the caller's.", schema: {type: string}}
    get:
      operationId: showBudget
      summary: The caps of a box, session, workflow or tool, and what is spent
      responses:
        "200": {description: The budget., content: {application/json: {schema: {$ref: "#/components/schemas/Budget"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: setBudget
      summary: Set caps, each a new total or "none". It answers once they are in force. A key can only lower them.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                usd: {nullable: true, oneOf: [{type: number, minimum: 0, maximum: 1000000}, {type: string, enum: [none]}]}
                tool_calls: {nullable: true, oneOf: [{type: integer, minimum: 0, maximum: 1000000000}, {type: string, enum: [none]}]}
                retries: {nullable: true, oneOf: [{type: integer, minimum: 0, maximum: 1000000000}, {type: string, enum: [none]}]}
                time: {nullable: true, anyOf: [$ref: "#/components/schemas/Duration", {type: string, enum: [none]}]}
                net: {nullable: true, anyOf: [$ref: "#/components/schemas/Size", {type: string, enum: [none]}]}
      responses:
        "200": {description: The budget., content: {application/json: {schema: {$ref: "#/components/schemas/Budget"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tiers:
    get:
      operationId: listTiers
      summary: Say which isolation tiers this host can run, weakest first. It starts no box.
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Tier"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes:
    post:
      operationId: createBox
      parameters:
        - name: Idempotency-Key
          in: header
          description: |
            Repeating a request with its key gives the same box, for as long as that box is on
            record. The same key with another body is a `conflict`. Handles, secrets' values and
            proxy addresses are not compared.
          schema: {type: string, minLength: 1, maxLength: 255}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/BoxRequest"}}}
      responses:
        "201": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listBoxes
      summary: Running boxes, oldest first
      parameters:
        - {name: all, in: query, description: Also those that have ended., schema: {type: boolean}}
        - {name: label, in: query, description: "`KEY=VALUE` or `KEY`; all must match.", schema: {type: array, items: {type: string}}}
        - {name: session, in: query, schema: {type: string}}
        - {name: workflow, in: query, schema: {type: string}}
        - {name: spending, in: query, description: Add `spending` to each box., schema: {type: boolean}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Box"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: showBox
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteBox
      summary: End the box and forget it, with its result and its /out; its events stay
      responses:
        "204": {description: Nothing of it is left.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/usage:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: showUsage
      summary: A box's CPU time and memory, each time they changed since this daemon has known it
      description: At most 512 samples, oldest first, which thin out as the box ages. A box that has ended has none.
      responses:
        "200":
          description: The samples.
          content:
            application/json:
              schema:
                type: object
                required: [samples]
                properties:
                  samples:
                    type: array
                    items:
                      type: object
                      required: [time, cpu_ms, memory]
                      properties:
                        time: {type: string, format: date-time}
                        cpu_ms: {type: integer, nullable: true, description: Since the box's start.}
                        memory: {type: integer, nullable: true, description: Null for a container that has no memory cgroup.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/end:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: endBox
      summary: End the box, keeping its result and its /out for 7 days
      parameters:
        - {name: wait, in: query, description: "With `false`, it answers while the box is still `ending`. Later requests wait for it instead, for up to 5 seconds.", schema: {type: boolean, default: true}}
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/outcome:
    parameters: [$ref: "#/components/parameters/id"]
    put:
      operationId: recordOutcome
      summary: Say how a box's work turned out, in place of any earlier word. The box may have been deleted.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [outcome]
              additionalProperties: false
              properties:
                outcome: {type: string, enum: [success, failure, infrastructure]}
                score: {type: number, nullable: true, minimum: -1000000000, maximum: 1000000000}
      responses:
        "200": {description: What was recorded., content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/wait:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: waitForBox
      summary: Answers when the box has ended
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/renew:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: renewBox
      summary: Set the deadline to ttl from now, within the manifest's ceiling
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [ttl]
              properties: {ttl: {$ref: "#/components/schemas/Duration"}}
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/hold:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: holdBox
      summary: Tie an ephemeral box to this connection instead
      description: After a restart of the daemon, an ephemeral box waits 10 seconds for this.
      responses:
        "204": {description: Held.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/out:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: readOut
      summary: What was left in /out, once the box's `out` is `ready`
      responses:
        "200": {$ref: "#/components/responses/Tar"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: dropOut
      summary: Mark it as collected, and free its space
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/allow:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: allow
      summary: Add rules and secrets, within the manifest's ceiling
      description: |
        They are stored and in force when it answers, and after an error none of them is. A value in
        `secret_values` for a secret that the box has replaces the old one. `upstream` is merged
        member by member, and its certificates add up.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                allow: {nullable: true, allOf: [$ref: "#/components/schemas/Rules"]}
                secrets: {nullable: true, allOf: [$ref: "#/components/schemas/Bindings"]}
                secret_values: {nullable: true, allOf: [$ref: "#/components/schemas/SecretValues"]}
                mirrors: {nullable: true, allOf: [$ref: "#/components/schemas/Mirrors"]}
                upstream: {nullable: true, allOf: [$ref: "#/components/schemas/Upstream"]}
                replace: {nullable: true, type: boolean, description: "With a key only: the box's rules and secrets become those of a new box with these members."}
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/revoke:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: revoke
      summary: Take rules and secrets away
      description: |
        When it answers, the connections that depended on them are closed, and what a host command
        minted for them has been through its revoke command. If one of them matches nothing, or a
        wider rule would leave it allowed, nothing changes. After `gate_unavailable` the change is
        stored, and no later gate will have the old grants.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                allow: {nullable: true, allOf: [$ref: "#/components/schemas/Rules"]}
                secrets: {nullable: true, type: array, items: {type: string}, description: "`NAME`, or `NAME@HOST[:PORT]` for one of its hosts."}
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/policy:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: showPolicy
      summary: The box's compiled policy, for as long as the box is on record
      responses:
        "200":
          description: The latest revision.
          content:
            application/json:
              schema:
                type: object
                required: [revision, policy]
                properties:
                  revision: {$ref: "#/components/schemas/Revision"}
                  policy: {type: object, description: It holds no secret. Its `version` changes with its shape.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/tools:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: listTools
      summary: The brokered tools that the box may call
      description: It starts the box's servers. To call a tool, speak MCP at `/mcp/{id}/broker`.
      responses:
        "200":
          description: MCP's definitions, and how each server is.
          content:
            application/json:
              schema:
                type: object
                required: [tools, servers]
                properties:
                  tools:
                    type: array
                    items:
                      type: object
                      additionalProperties: true
                      required: [name, action]
                      properties:
                        name: {type: string}
                        action: {type: string, enum: [allow, ask]}
                  servers:
                    type: array
                    items:
                      type: object
                      required: [name, state, message]
                      properties:
                        name: {type: string}
                        state: {type: string, enum: [ready, starting, held, failed]}
                        message: {type: string, nullable: true}
        default: {$ref: "#/components/responses/Error"}
  /v1/tools:
    get:
      operationId: listToolPins
      parameters: [$ref: "#/components/parameters/limit", $ref: "#/components/parameters/after"]
      responses:
        "200":
          description: Each set of tools that a server has shown, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/ToolPin"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/tools/{server}/accept:
    parameters:
      - {name: server, in: path, required: true, schema: {type: string}}
    post:
      operationId: acceptTools
      summary: Let a server that is held be called again
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                digest: {nullable: true, type: string, minLength: 8, maxLength: 64, description: Its beginning will do. It is needed if several sets are held.}
      responses:
        "200": {description: The set., content: {application/json: {schema: {$ref: "#/components/schemas/ToolPin"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/exec:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: exec
      summary: Run a command to its end
      description: The command is killed if the client hangs up first.
      parameters: [$ref: "#/components/parameters/encoding"]
      requestBody: {$ref: "#/components/requestBodies/Command"}
      responses:
        "200": {description: The result with its output., content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/processes:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: startProcess
      summary: Start a command that runs on without this connection
      requestBody: {$ref: "#/components/requestBodies/Command"}
      responses:
        "201": {$ref: "#/components/responses/Process"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listProcesses
      summary: The box's running commands, oldest first
      parameters:
        - {name: all, in: query, description: Also those that have ended., schema: {type: boolean}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Process"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/processes/{process}:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/process"]
    get:
      operationId: showProcess
      parameters:
        - {name: wait, in: query, description: Answer when it has ended., schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Process"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: killProcess
      summary: Kill the command and all that it started
      responses:
        "204": {description: They are gone.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/processes/{process}/output:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/process"]
    get:
      operationId: readOutput
      summary: Stream the exact output, from any offset that is still kept
      description: |
        The last 4 MiB of each stream are kept. While a reader is connected nothing is dropped: the
        command waits for it. If the command has ended, or with `follow` when it ends, the last
        record is its result. The output of a main process can still be read after its box has
        ended, unless the box was ephemeral. An offset that is no longer kept is `offset_expired`.
      parameters:
        - {name: stdout, in: query, description: The offset to start from; by default the oldest kept., schema: {type: integer, minimum: 0}}
        - {name: stderr, in: query, schema: {type: integer, minimum: 0}}
        - {name: new, in: query, description: Only what is written from now on. Not with an offset., schema: {type: boolean}}
        - {name: follow, in: query, schema: {type: boolean}}
      responses:
        "200":
          description: Lines of JSON, or binary records if `Accept` names them.
          content:
            application/x-ndjson: {schema: {$ref: "#/components/schemas/OutputLine"}}
            application/vnd.hutch.output:
              schema:
                type: string
                format: binary
                description: |
                  Records of kind (1 byte), offset (8), length (4) and payload, big-endian. Kinds:
                  1 stdout, 2 stderr, 3 a Result in JSON, 4 an Error in JSON.
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/processes/{process}/stdin:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/process"]
    post:
      operationId: writeStdin
      description: A stdin that is closed or has lost its reader is a `conflict`.
      parameters:
        - {name: offset, in: query, description: "Where in stdin the body starts. What has been written already is skipped, so a retry is safe.", schema: {type: integer, minimum: 0}}
        - {name: close, in: query, description: Close stdin after the body., schema: {type: boolean}}
      requestBody: {$ref: "#/components/requestBodies/Bytes"}
      responses:
        "200":
          description: All of the body is written.
          content:
            application/json:
              schema: {type: object, required: [offset], properties: {offset: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/processes/{process}/signal:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/process"]
    post:
      operationId: signalProcess
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [signal]
              properties:
                signal: {oneOf: [{type: string, example: TERM}, {type: integer, minimum: 1, maximum: 64}]}
                tree: {nullable: true, type: boolean, description: "To all that it started, rather than to its process group."}
      responses:
        "204": {description: Sent.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/processes/{process}/resize:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/process"]
    post:
      operationId: resizeTerminal
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Terminal"}}}
      responses:
        "204": {description: Resized.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/files:
    parameters: &file-parameters
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: readFile
      parameters:
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: The bytes of a regular file., content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: writeFile
      summary: Replace a file in one step, making its parents; an aborted upload changes no file
      parameters:
        - $ref: "#/components/parameters/mode"
        - {name: xattrs, in: query, description: "A JSON object of strings, which become the file's `user.` attributes; 4 KiB in all.", schema: {type: string}}
      requestBody: {$ref: "#/components/requestBodies/Bytes"}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeFile
      parameters: [$ref: "#/components/parameters/recursive"]
      responses:
        "204": {description: Removed.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/files/stat:
    parameters: *file-parameters
    get:
      operationId: statFile
      parameters:
        - {name: follow, in: query, description: Describe what a link leads to., schema: {type: boolean}}
        - $ref: "#/components/parameters/details"
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/files/list:
    parameters: *file-parameters
    get:
      operationId: listDirectory
      parameters: [$ref: "#/components/parameters/limit", $ref: "#/components/parameters/after", $ref: "#/components/parameters/details"]
      responses:
        "200":
          description: One page, sorted by name.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Entry"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/files/mkdir:
    parameters: *file-parameters
    post:
      operationId: makeDirectory
      summary: Make a directory and its parents
      parameters: [$ref: "#/components/parameters/mode"]
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/files/move:
    parameters: *file-parameters
    post:
      operationId: moveFile
      parameters:
        - {name: to, in: query, required: true, schema: {type: string, minLength: 1}}
      responses:
        "204": {description: Moved.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/files/tree:
    parameters: *file-parameters
    get:
      operationId: readTree
      summary: A directory's contents
      responses:
        "200": {$ref: "#/components/responses/Tar"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: writeTree
      summary: Unpack into a directory, which is made if missing
      description: Owners, setuid and setgid bits and special files are dropped.
      requestBody:
        content: {application/x-tar: {schema: {type: string, format: binary}}}
      responses:
        "204": {description: Unpacked.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/files/watch:
    parameters: *file-parameters
    get:
      operationId: watchFiles
      summary: Stream changes; the watch is in place when the response's head arrives
      description: >-
        With `details`, a name that is moved away is `moved_away` rather than `removed`, a change of mode, owner or
        times is `touched` rather than `modified`, and a file that this API replaces shows as `modified`.
      parameters: [$ref: "#/components/parameters/recursive", $ref: "#/components/parameters/details"]
      responses:
        "200":
          description: One line for each change. `overflowed` means that some were missed.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  change: {type: string, enum: [created, modified, removed, moved_away, touched, overflowed]}
                  entry: {$ref: "#/components/schemas/Entry"}
                  name: {$ref: "#/components/schemas/Text"}
                  error: {$ref: "#/components/schemas/ErrorDetail"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/code:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: runCode
      summary: Run a cell of code in a context that keeps its variables
      description: An error in the code is part of the result. Hanging up interrupts the cell.
      parameters:
        - {name: stream, in: query, description: Send each item as it comes., schema: {type: boolean}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [code]
              properties:
                code: {type: string, description: With no NUL.}
                language: {nullable: true, allOf: [$ref: "#/components/schemas/Language"]}
                context: {nullable: true, type: string, minLength: 1, maxLength: 255, description: In place of `language`.}
                env: {nullable: true, allOf: [$ref: "#/components/schemas/Env"]}
                timeout: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
      responses:
        "200":
          description: The result, or a stream that ends with an `end` item or an error.
          content:
            application/json: {schema: {$ref: "#/components/schemas/CodeResult"}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/CodeItem"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/contexts:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: createContext
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                language: {nullable: true, allOf: [$ref: "#/components/schemas/Language"]}
                cwd: {nullable: true, type: string, minLength: 1, maxLength: 4095}
      responses:
        "201": {description: The context., content: {application/json: {schema: {$ref: "#/components/schemas/Context"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listContexts
      responses:
        "200":
          description: All of them, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Context"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/contexts/{context}:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/context"]
    delete:
      operationId: removeContext
      summary: Kill its interpreter, and forget it
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/contexts/{context}/interrupt:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/context"]
    post:
      operationId: interruptContext
      summary: Interrupt the cell that runs, if there is one
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/contexts/{context}/restart:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/context"]
    post:
      operationId: restartContext
      summary: Kill its interpreter, so that the next cell starts afresh
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/browser:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: showBrowser
      summary: Whether the box's browser runs, and its tabs. It starts nothing and adds no event.
      responses:
        "200":
          description: The browser.
          content:
            application/json:
              schema:
                type: object
                required: [running, tabs]
                properties:
                  running: {type: boolean}
                  tabs: {type: array, items: {$ref: "#/components/schemas/BrowserTab"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/browser/screenshot:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: lookAtBrowser
      summary: What the current tab shows, or `no_browser`. It starts nothing, waits for no action and adds no event.
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [png, jpeg], default: png}}
        - {name: quality, in: query, description: Of a JPEG., schema: {type: integer, minimum: 1, maximum: 100, default: 80}}
      responses:
        "200":
          description: The image.
          content:
            image/png: {schema: {type: string, format: binary}}
            image/jpeg: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/browser/actions:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: actInBrowser
      summary: Do one thing in the box's browser, which is started if need be
      description: An action that fails is a result with an `error`. Hanging up gives the action up.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/BrowserAction"}}}}
      responses:
        "200": {description: The result., content: {application/json: {schema: {$ref: "#/components/schemas/BrowserResult"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/browser/cdp:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: openBrowserCdp
      summary: A private WebSocket with the browser's DevTools protocol, as browser-actions.md describes
      responses:
        "200":
          description: The same for each call by the same caller.
          content:
            application/json:
              schema:
                type: object
                required: [url, endpoint, token]
                properties:
                  url: {type: string, description: The endpoint with the token in its path.}
                  endpoint: {type: string}
                  token: {type: string, description: "For `Authorization: Bearer`."}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/ports/{port}:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/port"]
    post:
      operationId: openPreview
      summary: A private URL for a web server on that port, as ports.md describes
      responses:
        "200":
          description: The same for each call by the same caller.
          content:
            application/json:
              schema:
                type: object
                required: [port, url, origin, token]
                properties:
                  port: {type: integer}
                  url: {type: string, description: The origin with the token in its query.}
                  origin: {type: string}
                  token: {type: string, description: For the header `Hutch-Token`.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/ports/{port}/connect:
    parameters: [$ref: "#/components/parameters/id", $ref: "#/components/parameters/port"]
    get:
      operationId: connectToPort
      summary: Turn this connection into one to that port
      parameters:
        - {name: Upgrade, in: header, required: true, schema: {type: string, enum: [hutch-tcp]}}
      responses:
        "101": {description: "Bytes now pass both ways, and so do half-closes."}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/desktop:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: showDesktop
      summary: The state of the box's desktop, which desktop.md describes. The box is not asked.
      responses:
        "200":
          description: Its state.
          content:
            application/json:
              schema:
                type: object
                required: [running, taken_over]
                properties: {running: {type: boolean}, taken_over: {type: boolean}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/desktop/actions:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: actOnDesktop
      summary: One action, which starts the desktop if need be
      description: Input fails with `taken_over` while a person has control. A desktop that has died is reported once, as `crashed`.
      parameters:
        - {name: screenshot, in: query, schema: {type: boolean}, description: "Add the screen to the result, once it has come to rest."}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf: [$ref: "#/components/schemas/DesktopAction", $ref: "#/components/schemas/DesktopActionByType"]
      responses:
        "200": {description: It is done., content: {application/json: {schema: {$ref: "#/components/schemas/DesktopResult"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/desktop/screenshot:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: showDesktopScreen
      summary: The screen, for polling. It adds no event, and fails with `no_desktop` rather than start one.
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [png, jpeg], default: png}}
      responses:
        "200":
          description: The picture.
          content:
            image/png: {schema: {type: string, format: binary}}
            image/jpeg: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/desktop/view:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: viewDesktop
      summary: A private URL for the live screen. With `control`, this takes the desktop over.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                control: {nullable: true, type: boolean}
      responses:
        "200":
          description: The same for each call by the same caller, until that view ends.
          content:
            application/json:
              schema:
                type: object
                required: [url, control]
                properties: {url: {type: string}, control: {type: boolean}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/desktop/control:
    parameters: [$ref: "#/components/parameters/id"]
    delete:
      operationId: handBackDesktop
      summary: End the view that has control, and accept input again
      responses:
        "204": {description: Nobody has taken it over now.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/snapshot:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: takeSnapshot
      summary: Keep the box's files and, under gvisor and microvm, its processes. It is frozen meanwhile, and may be paused or have failed.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {nullable: true, type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$", description: "Not an image's or another snapshot's; by default `snap-` and its id."}
                files_only: {nullable: true, type: boolean, description: Leave processes out even in a tier that can keep them.}
      responses:
        "201": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/fork:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: forkBox
      description: >-
        Inherited commands keep their numbers. Their connections through the door are reset, and their programs'
        own random generators are cloned; see docs/snapshots.md.
      summary: Make boxes with this one's files and, under gvisor and microvm, its processes. All are made, or none; hanging up first makes none.
      parameters:
        - {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 255}, description: A repeat gets the same boxes.}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/ForkRequest"}}}}
      responses:
        "201": {description: The forks are running., content: {application/json: {schema: {$ref: "#/components/schemas/Fork"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/rollback:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: rollBackBox
      summary: Replace the box's files and processes with a snapshot's. Its commands end as `stopped`; its grants and its spend stay.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [snapshot]
              properties:
                snapshot: {type: string}
                files_only: {nullable: true, type: boolean, description: Do not resume the snapshot's processes.}
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/pause:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: pauseBox
      summary: Stop its processes. New calls that need them are refused with `conflict`; those under way wait.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                to_disk: {nullable: true, type: boolean, description: Also write its memory out and free it. Not for a container.}
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/resume:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: resumeBox
      summary: Let its processes run on, or try again to start a box that has failed.
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
  /v1/snapshots:
    get:
      operationId: listSnapshots
      summary: List snapshots, oldest first.
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/after"}]
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: importSnapshot
      summary: Add a snapshot from an OCI or Docker archive, or a root tar.
      parameters:
        - {name: name, in: query, schema: {type: string}, description: "By default the archive's own, if that is free."}
        - {name: files_only, in: query, schema: {type: boolean}, description: Pass over any memory in the archive.}
      requestBody: {content: {application/x-tar: {schema: {type: string, format: binary}}}}
      responses:
        "201": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
  /v1/snapshots/{name}:
    parameters: [{$ref: "#/components/parameters/snapshot"}]
    get:
      operationId: showSnapshot
      summary: Describe a snapshot.
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSnapshot
      summary: Delete a snapshot, once whatever is reading it has finished. Boxes made from it live on.
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Error"}
  /v1/snapshots/{name}/export:
    parameters: [{$ref: "#/components/parameters/snapshot"}]
    get:
      operationId: exportSnapshot
      summary: The snapshot as an image archive, with its image's configuration.
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [oci, docker, tar], default: oci}}
        - {name: whole, in: query, schema: {type: boolean}, description: "For one that is `on_host`: include the `host` image."}
        - {name: files_only, in: query, schema: {type: boolean}, description: "Leave out the memory, which otherwise goes with the format `oci`."}
      responses:
        "200": {$ref: "#/components/responses/Tar"}
        default: {$ref: "#/components/responses/Error"}
  /v1/images:
    get:
      operationId: listImages
      summary: The images that have a name, oldest first
      parameters:
        - {name: all, in: query, description: Also those without a name., schema: {type: boolean}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Image"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/images/pull:
    post:
      operationId: pullImage
      summary: Fetch an image from its registry; hanging up stops it, and keeps what has arrived
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: {type: string}
                plain_http: {nullable: true, type: boolean, description: Use no TLS. Credentials then go only to a registry on loopback.}
                timeout: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
                credentials:
                  nullable: true
                  type: object
                  additionalProperties: false
                  description: For this pull alone; they are never stored.
                  properties:
                    username: {nullable: true, type: string}
                    password: {nullable: true, type: string}
                    identity_token: {nullable: true, type: string, description: An OAuth refresh token for the registry's token service.}
                    token: {nullable: true, type: string, description: A bearer token for the registry itself.}
                upstream: {nullable: true, allOf: [$ref: "#/components/schemas/Upstream"]}
      responses:
        "200":
          description: Lines of `progress`, then one with `image` and `changed`, or with `error`.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  progress:
                    type: object
                    required: [what, done]
                    properties: {what: {type: string}, done: {type: integer}, total: {type: integer}}
                  image: {$ref: "#/components/schemas/Image"}
                  changed: {type: boolean, description: The name is new here or has moved.}
                  warnings: {type: array, items: {type: string}, description: What the registry said in its Warning headers. Empty if there are credentials.}
                  error: {$ref: "#/components/schemas/ErrorDetail"}
        default: {$ref: "#/components/responses/Error"}
  /v1/images/import:
    post:
      operationId: importImage
      summary: Add an image from a root tar, or from an OCI or Docker archive
      parameters:
        - {name: name, in: query, description: "Without it, the archive's own name is used if no other image has it.", schema: {type: string}}
        - {name: named, in: query, description: "`false` ignores the archive's own name.", schema: {type: boolean, default: true}}
      requestBody:
        content: {application/x-tar: {schema: {type: string, format: binary}}}
      responses:
        "201": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}
  /v1/images/commit:
    post:
      operationId: commitImage
      summary: Make an image from another, with a new configuration and a box's changes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [config]
              properties:
                box: {nullable: true, type: string, description: How its files differ from the parent's becomes a layer.}
                parent: {nullable: true, type: string, default: host, description: The image that the box was made from.}
                config: {type: object, description: The whole of OCI's `config`.}
                created_by: {nullable: true, type: string, description: For the image's history.}
                step: {nullable: true, type: string, pattern: "^[A-Za-z0-9_.:-]{1,128}$", description: Its key in the build cache.}
                name: {nullable: true, type: string}
      responses:
        "201": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}
  /v1/images/prune:
    post:
      operationId: pruneImages
      summary: Remove the build cache, unnamed images that nothing uses, and unfinished downloads
      description: An image stays while another connection that made it without a name, or looked it up as a step, is open.
      responses:
        "200": {$ref: "#/components/responses/ImageRemoval"}
        default: {$ref: "#/components/responses/Error"}
  /v1/images/{name}:
    parameters: [$ref: "#/components/parameters/image"]
    get:
      operationId: showImage
      responses:
        "200": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteImage
      summary: Remove a name, and with its last name or by its id the image, unless a box or a snapshot uses it
      responses:
        "200": {$ref: "#/components/responses/ImageRemoval"}
        default: {$ref: "#/components/responses/Error"}
  /v1/images/{name}/tag:
    parameters: [$ref: "#/components/parameters/image"]
    post:
      operationId: tagImage
      summary: Give it another name, which another image may lose
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [name], properties: {name: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}
  /v1/images/{name}/export:
    parameters: [$ref: "#/components/parameters/image"]
    get:
      operationId: exportImage
      summary: The image as an archive; after a failure midway, the response never ends properly
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [oci, docker, tar], default: oci}}
        - {name: whole, in: query, description: "For one that is based on `host`, include this machine's files.", schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Tar"}
        default: {$ref: "#/components/responses/Error"}
  /v1/images/steps/{name}:
    parameters:
      - {name: name, in: path, required: true, description: The `step` of a commit., schema: {type: string}}
    get:
      operationId: showBuildStep
      summary: The image that the build cache has for a step
      responses:
        "200": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}
  /v1/baselines:
    get:
      operationId: listBaselines
      summary: The baselines that an upload, a box, its changes or a snapshot still needs. The others are removed.
      responses:
        "200":
          description: Their ids.
          content:
            application/json:
              schema: {type: object, required: [ids], properties: {ids: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/baselines/{baseline}:
    parameters: [{$ref: "#/components/parameters/baseline"}]
    delete:
      operationId: releaseBaseline
      summary: Take back an upload that no box has used.
      responses:
        "204": {description: Nothing of it is left that is not needed.}
        default: {$ref: "#/components/responses/Error"}
  /v1/baselines/{baseline}/tree:
    parameters: [{$ref: "#/components/parameters/baseline"}]
    put:
      operationId: uploadBaselineTree
      summary: Upload a project's files, or an input. They wait two minutes for one box of the same principal, and do not outlive the daemon.
      requestBody: {content: {application/x-tar: {schema: {type: string, format: binary}}}}
      responses:
        "204": {description: They are waiting.}
        default: {$ref: "#/components/responses/Error"}
  /v1/baselines/{baseline}/manifest:
    parameters: [{$ref: "#/components/parameters/baseline"}]
    put:
      operationId: uploadBaselineManifest
      summary: After the tree, upload what the guest is to compare it with (`src/tree/project/manifest.c`), at most 128 MiB.
      requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        "204": {description: A box may now name the baseline as its `project`.}
        default: {$ref: "#/components/responses/Error"}
  /v1/projects:
    get:
      operationId: listProjects
      summary: List the boxes that run with a project, and those that have left changes; oldest first.
      parameters: [{$ref: "#/components/parameters/limit"}, {$ref: "#/components/parameters/after"}]
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Project"}}
                  next: {type: string, nullable: true}
        default: {$ref: "#/components/responses/Error"}
  /v1/projects/{box}:
    parameters: [{$ref: "#/components/parameters/projectBox"}]
    get:
      operationId: showProject
      summary: One of them. A box that has ended and left nothing is `not_found`.
      responses:
        "200": {description: The project., content: {application/json: {schema: {$ref: "#/components/schemas/Project"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: discardProject
      summary: Discard a box's changes. Those of a box that runs will not be saved.
      responses:
        "204": {description: They are gone.}
        default: {$ref: "#/components/responses/Error"}
  /v1/projects/{box}/changes:
    parameters: [{$ref: "#/components/parameters/projectBox"}]
    get:
      operationId: readChanges
      summary: How /workspace differs from the baseline, now or at the box's end. The box wrote it, so it is hostile.
      responses:
        "200":
          description: "`files/PATH` for each new or changed file, git's new `objects/`, and a `summary` (`src/tree/project/archive.h`)."
          content: {application/x-tar: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/projects/{box}/original:
    parameters: [{$ref: "#/components/parameters/projectBox"}]
    get:
      operationId: readOriginal
      summary: One file of the project as the box first got it, from the CLI's copy in HUTCH_HOME
      parameters:
        - {name: path, in: query, required: true, description: From the top of the project., schema: {type: string, minLength: 1}}
      responses:
        "200":
          description: A path that was hidden or ignored is `absent`, like one that was not there.
          content:
            application/json:
              schema:
                type: object
                required: [kind, size, base64]
                properties:
                  kind: {type: string, enum: [absent, file, executable, link]}
                  size: {type: integer}
                  base64: {type: string, nullable: true, description: "The content or the link's target; null beyond 1 MiB."}
        default: {$ref: "#/components/responses/Error"}
  /v1/projects/{box}/applied:
    parameters: [{$ref: "#/components/parameters/projectBox"}]
    post:
      operationId: noteApplied
      summary: Say what is left of the changes. With nothing left, they are not kept beyond the box's end.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [digest]
              properties:
                digest: {type: string, description: From their summary. Changes that have another by now are kept.}
                files: {nullable: true, type: integer, minimum: 0, default: 0}
                commits: {nullable: true, type: boolean, default: false}
      responses:
        "204": {description: It is noted.}
        default: {$ref: "#/components/responses/Error"}
  /v1/drive:
    get:
      operationId: listDrive
      summary: List the latest version of each file by path or, with `history`, one file's versions from the oldest.
      description: A box has these routes at `http://hutch.internal/drive`. Only what the caller may read is listed.
      parameters:
        - {name: prefix, in: query, schema: {type: string}}
        - {name: history, in: query, schema: {type: string}, description: A file's path.}
        - {name: all, in: query, schema: {type: boolean}, description: Include files that were removed.}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/DriveFile"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/drive/{path}:
    parameters:
      - {name: path, in: path, required: true, schema: {type: string}, description: "Its slashes may be plain or encoded. To GET one that ends in a slash lists that prefix."}
    get:
      operationId: readDriveFile
      summary: Read a file.
      parameters:
        - {name: version, in: query, schema: {type: integer, minimum: 1}, description: The latest by default.}
      responses:
        "200": {description: Its bytes., content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: writeDriveFile
      summary: Add a version. It is on the disk when this is answered, and an upload that is cut short adds none.
      parameters:
        - $ref: "#/components/parameters/if_version"
      requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        "201": {description: The new version., content: {application/json: {schema: {$ref: "#/components/schemas/DriveFile"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeDriveFile
      summary: Add a version that removes the file.
      parameters:
        - $ref: "#/components/parameters/if_version"
        - {name: purge, in: query, schema: {type: boolean}, description: Erase every version instead. Not from a box.}
      responses:
        "200": {description: The removal., content: {application/json: {schema: {$ref: "#/components/schemas/DriveFile"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/stops:
    post:
      operationId: makeStop
      description: Takes the place of the caller's earlier stop of that scope, and keeps its id. See stopping.md.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              description: Exactly one of `box`, `session`, `workflow` and `tool`.
              properties:
                box: {nullable: true, type: string, minLength: 1, maxLength: 255}
                session: {nullable: true, type: string, minLength: 1, maxLength: 255}
                workflow: {nullable: true, type: string, minLength: 1, maxLength: 255}
                tool: {nullable: true, type: string, minLength: 1, maxLength: 255, description: "SERVER.TOOL, or SERVER.* for all of a server."}
                principal: {nullable: true, type: string, minLength: 1, maxLength: 255, description: "By default a key's own, and for the owner all."}
                freeze: {nullable: true, type: boolean, description: Pause the boxes instead of ending them.}
                reason: {nullable: true, type: string, minLength: 1, maxLength: 200}
      responses:
        "201": {description: "It is on the disk, and the work has ended or is frozen.", content: {application/json: {schema: {$ref: "#/components/schemas/Stop"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listStops
      description: A key sees a stop for all principals only if it names that scope.
      parameters:
        - {name: box, in: query, schema: {type: string}}
        - {name: session, in: query, schema: {type: string}}
        - {name: workflow, in: query, schema: {type: string}}
        - {name: tool, in: query, schema: {type: string}}
        - {name: principal, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: Those in force, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Stop"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/stops/{stop}:
    parameters: [{name: stop, in: path, required: true, schema: {type: string}}]
    delete:
      operationId: liftStop
      description: A key cannot lift the owner's.
      responses:
        "200": {description: "It is lifted, and the boxes that it alone kept run again.", content: {application/json: {schema: {$ref: "#/components/schemas/Stop"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/memory:
    post:
      operationId: writeMemory
      description: What a key writes is untrusted, and held to the ceilings. See memory.md.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [text]
              properties:
                text: {type: string, minLength: 1, maxLength: 8192, description: At most 8192 bytes.}
                ttl: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
                untrusted: {nullable: true, type: boolean}
                scope: {nullable: true, type: string, enum: [session, workflow, project, principal, null], default: workflow}
                risk: {nullable: true, type: string, enum: [low, medium, high, null]}
                principal: {nullable: true, type: string, minLength: 1, maxLength: 255, description: "By default the caller's."}
                on_behalf_of: {nullable: true, type: string, minLength: 1, maxLength: 255}
                workflow: {nullable: true, type: string, minLength: 1, maxLength: 255, description: "By default `default`."}
                project: {nullable: true, type: string, minLength: 1, maxLength: 255, description: "A box's `project_name`."}
                session: {nullable: true, type: string, minLength: 1, maxLength: 255}
      responses:
        "201": {description: "The memory.", content: {application/json: {schema: {$ref: "#/components/schemas/Memory"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listMemories
      description: "`workflow` and `session` are the writer's. A page has at most 100."
      parameters:
        - {name: query, in: query, description: "At most 32 plain words. Entries with more of them come first.", schema: {type: string}}
        - {name: trusted_only, in: query, schema: {type: boolean}}
        - {name: principal, in: query, schema: {type: string}}
        - {name: workflow, in: query, schema: {type: string}}
        - {name: project, in: query, schema: {type: string}}
        - {name: risk, in: query, schema: {type: string}}
        - {name: session, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Memory"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/memory/purge:
    post:
      operationId: purgeMemories
      description: Removes all that a session wrote, in every scope.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [session]
              properties:
                session: {type: string, minLength: 1, maxLength: 255}
                principal: {nullable: true, type: string, minLength: 1, maxLength: 255, description: "By default a key's own, and for the owner all."}
      responses:
        "200": {description: How many there were., content: {application/json: {schema: {type: object, required: [purged], properties: {purged: {type: integer}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/memory/{memory}:
    parameters: [{name: memory, in: path, required: true, schema: {type: string}}]
    get:
      operationId: showMemory
      responses:
        "200": {description: "The memory.", content: {application/json: {schema: {$ref: "#/components/schemas/Memory"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeMemory
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Error"}
  /v1/secrets:
    get:
      operationId: listSecrets
      summary: The stored secrets, by name; no route gives a value back
      parameters: [$ref: "#/components/parameters/limit", $ref: "#/components/parameters/after"]
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/StoredSecret"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/secrets/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"}}
    put:
      operationId: setSecret
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [value]
              properties: {value: {$ref: "#/components/schemas/SecretValue"}}
      responses:
        "204": {description: "Stored, and in force in the running boxes that use it."}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSecret
      responses:
        "204": {description: Deleted. Boxes that use it have no value for it until it is set again.}
        default: {$ref: "#/components/responses/Error"}
  /v1/approvals:
    get:
      operationId: listApprovals
      parameters:
        - {name: box, in: query, schema: {type: string}, description: A box's id or name.}
        - {name: all, in: query, schema: {type: boolean}, description: Also those that no longer wait.}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: The requests that the caller may see, oldest first. A page ends early beyond 1 MiB.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Approval"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/approvals/{request}:
    parameters: [$ref: "#/components/parameters/request"]
    get:
      operationId: showApproval
      responses:
        "200": {$ref: "#/components/responses/Approval"}
        default: {$ref: "#/components/responses/Error"}
  /v1/approvals/{request}/approve:
    parameters: [$ref: "#/components/parameters/request"]
    post:
      operationId: approve
      description: A key needs the manifest's leave. 409 if the request no longer waits.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                for_session: {nullable: true, type: boolean, description: Also the very same request again in that session.}
      responses:
        "200": {$ref: "#/components/responses/Approval"}
        default: {$ref: "#/components/responses/Error"}
  /v1/approvals/{request}/reject:
    parameters: [$ref: "#/components/parameters/request"]
    post:
      operationId: reject
      description: It also takes back an approval that holds for its session.
      responses:
        "200": {$ref: "#/components/responses/Approval"}
        default: {$ref: "#/components/responses/Error"}
  /v1/approvals/{request}/answer:
    parameters: [$ref: "#/components/parameters/request"]
    post:
      operationId: answerByToken
      description: For the webhook's receiver. The Bearer token is the announcement's, in place of a key, and works once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [answer]
              properties:
                answer: {type: string, enum: [approve, reject]}
                for_session: {nullable: true, type: boolean}
                by: {nullable: true, type: string, minLength: 1, maxLength: 255, description: "Who decided, for the record."}
      responses:
        "200": {$ref: "#/components/responses/Approval"}
        default: {$ref: "#/components/responses/Error"}
  /v1/webhook-secret:
    get:
      operationId: showWebhookSecret
      responses:
        "200": {description: What signs announcements., content: {application/json: {schema: {$ref: "#/components/schemas/WebhookSecret"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: replaceWebhookSecret
      responses:
        "200": {description: The new one., content: {application/json: {schema: {$ref: "#/components/schemas/WebhookSecret"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/keys:
    post:
      operationId: createKey
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                principal: {nullable: true, allOf: [$ref: "#/components/schemas/Name"]}
                name: {nullable: true, allOf: [$ref: "#/components/schemas/Name"]}
                profiles: {nullable: true, type: array, maxItems: 64, items: {type: string, minLength: 1, maxLength: 255}, description: The first is the default.}
                expires: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
                max_boxes: {nullable: true, type: integer, minimum: 1, maximum: 1000000, default: 100}
                rate: {nullable: true, type: integer, minimum: 1, maximum: 1000000, default: 500, description: Requests a second.}
                local: {nullable: true, type: boolean, description: "The owner's own: it may use `host` and root, and works on loopback only."}
                grants:
                  nullable: true
                  type: object
                  description: What each of its boxes gets beside its profile, as in a BoxRequest. It is kept sealed.
                  additionalProperties: false
                  properties:
                    policy: {nullable: true, allOf: [$ref: "#/components/schemas/PolicyFile"]}
                    allow: {nullable: true, allOf: [$ref: "#/components/schemas/Rules"]}
                    secrets: {nullable: true, allOf: [$ref: "#/components/schemas/Bindings"]}
                    secret_values: {nullable: true, allOf: [$ref: "#/components/schemas/SecretValues"]}
                    mirrors: {nullable: true, allOf: [$ref: "#/components/schemas/Mirrors"]}
                    upstream: {nullable: true, allOf: [$ref: "#/components/schemas/Upstream"]}
      responses:
        "201": {description: "The key, with its text.", content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listKeys
      parameters: [$ref: "#/components/parameters/limit", $ref: "#/components/parameters/after"]
      responses:
        "200":
          description: Those in force, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Key"}}
                  next: {$ref: "#/components/schemas/Cursor"}
        default: {$ref: "#/components/responses/Error"}
  /v1/keys/{key}:
    parameters:
      - {name: key, in: path, required: true, schema: {type: string}, description: Its id or its text.}
    delete:
      operationId: revokeKey
      responses:
        "204": {description: Its requests have been cut off.}
        default: {$ref: "#/components/responses/Error"}
  /v1/listener:
    post:
      operationId: openListener
      summary: A plain TCP listener on loopback, which is opened if there is none
      responses:
        "200":
          description: Where it is.
          content:
            application/json:
              schema: {type: object, required: [url, port], properties: {url: {type: string}, port: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/dashboard/links:
    post:
      operationId: makeDashboardLink
      summary: A link that logs one browser in to the dashboard as the owner, within 10 minutes
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                uid: {nullable: true, type: integer, minimum: 0, maximum: 4294967294, description: Only a browser of this user of the machine can use it.}
      responses:
        "201":
          description: The link.
          content:
            application/json:
              schema: {type: object, required: [url, expires_at], properties: {url: {type: string}, expires_at: {type: string, format: date-time}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jwks:
    get:
      operationId: showKeys
      summary: The public key of the tokens in the `Hutch-Identity` header
      responses:
        "200":
          description: A JSON Web Key Set.
          content:
            application/json:
              schema: {type: object, required: [keys], properties: {keys: {type: array, items: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/audit:
    get:
      operationId: verifyAudit
      summary: Checks the hash chain through all events; for the owner
      parameters:
        - {name: head, in: query, description: "The `head` of an earlier check, which must still be in the chain.", schema: {type: string, pattern: "^[0-9]{1,18}:[0-9a-f]{64}$"}}
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema:
                type: object
                required: [intact, events, first, head, problems, problem_count]
                properties:
                  intact: {type: boolean}
                  events: {type: integer, description: How many were checked.}
                  first: {type: integer, description: The `seq` of the oldest that retention has left.}
                  head: {type: string, description: "The newest, as SEQ:HASH."}
                  problem_count: {type: integer}
                  problems:
                    type: array
                    maxItems: 100
                    items:
                      type: object
                      required: [problem, first, last]
                      properties:
                        problem: {type: string, enum: [edited, removed, moved, added, head_differs, head_missing, head_expired]}
                        first: {type: integer}
                        last: {type: integer}
                        was: {type: integer, description: The `seq` that the first of those that moved used to have.}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/replay:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: replayBox
      summary: In a box made with `replay_of`, does again what was done to that one
      responses:
        "200":
          description: "By `type`: `omitted` has what; `command` has process, command and differences; `end` has the counts. A line with `error` alone is a failure of the call."
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  type: {type: string, enum: [omitted, command, end]}
                  what: {type: string}
                  process: {type: integer, description: Its number in the original.}
                  command: {type: string}
                  differences:
                    type: array
                    items:
                      type: object
                      required: [what, was, now]
                      properties:
                        what: {type: string, enum: [exit_code, reason, stdout, stderr, files, error]}
                        was: {description: "For stdout and stderr, the size; for files, the data of `command.changed`."}
                        now: {description: "Likewise. Either may be null."}
                  commands: {type: integer}
                  different: {type: integer}
                  omitted: {type: integer}
                  error: {$ref: "#/components/schemas/ErrorDetail"}
        default: {$ref: "#/components/responses/Error"}
  /v1/events:
    get:
      operationId: listEvents
      summary: Events, oldest first; they are kept for 30 days, or as the manifest says
      parameters:
        - {name: box, in: query, description: "An id or a name, also of a box that has been deleted.", schema: {type: string}}
        - {name: session, in: query, schema: {type: string}}
        - {name: workflow, in: query, schema: {type: string}}
        - {name: principal, in: query, description: A key can name only its own., schema: {type: string}}
        - {name: type, in: query, description: "One type, such as `network.denied`, or a prefix, such as `network.*`.", schema: {type: string}}
        - {name: since, in: query, description: "From this time on: RFC 3339, a date, or a duration ago.", schema: {type: string}, example: 15m}
        - {name: until, in: query, description: "Before this time. A stream ends once it has passed.", schema: {type: string}, example: 1s}
        - {name: follow, in: query, description: "Stream them as lines. With `box`, the stream ends after `box.ended`.", schema: {type: boolean}}
        - {name: newest, in: query, description: "Newest first, so that `after` leads to older ones. Not with `follow`.", schema: {type: boolean}}
        - $ref: "#/components/parameters/limit"
        - {name: after, in: query, description: A `seq` or a page's `next`., schema: {type: string}}
      responses:
        "200":
          description: One page, or a stream.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  next: {$ref: "#/components/schemas/Cursor"}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: "Needed over TCP, and ignored on the socket."}
  parameters:
    port: {name: port, in: path, required: true, schema: {type: integer, minimum: 1, maximum: 65535}}
    context: {name: context, in: path, required: true, schema: {type: string}, description: "Its id. Each language has one that is named after it."}
    id: {name: id, in: path, required: true, description: "A box's id, or the name of the newest box that has it.", schema: {type: string}}
    process: {name: process, in: path, required: true, schema: {type: integer, minimum: 1}}
    path: {name: path, in: query, required: true, description: "Any bytes but NUL, at most 4095; relative to /workspace unless absolute.", schema: {type: string, minLength: 1}}
    user: {name: user, in: query, description: Whose rights the call has; others than `user` need a box with `root`., schema: {type: string}}
    mode: {name: mode, in: query, description: Permission bits in octal., schema: {type: string, pattern: "^0?[0-7]{3}$"}}
    details: {name: details, in: query, description: "Add `owner`, `group`, `target_type` and `xattrs` to each entry.", schema: {type: boolean}}
    recursive: {name: recursive, in: query, schema: {type: boolean}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    after: {name: after, in: query, description: The previous page's `next`., schema: {type: string}}
    encoding: {name: encoding, in: query, description: "`utf-8` puts U+FFFD for invalid bytes; `base64` is exact.", schema: {type: string, enum: [utf-8, base64], default: utf-8}}
    request: {name: request, in: path, required: true, schema: {type: string}, description: The id of a request for approval.}
    snapshot: {name: name, in: path, required: true, schema: {type: string}, description: A snapshot's name or id.}
    image: {name: name, in: path, required: true, description: "An image's name with its slashes percent-encoded, or at least 12 digits of its id.", schema: {type: string}}
    baseline: {name: baseline, in: path, required: true, schema: {type: string, pattern: "^[0-9a-f]{32}$"}, description: The client chooses it at random.}
    projectBox: {name: box, in: path, required: true, schema: {type: string}, description: "A box's id or name, also after the box has been removed."}
    if_version: {name: if_version, in: query, schema: {type: integer, minimum: 0}, description: "409 unless this is the latest version; 0 stands for no such file."}
  requestBodies:
    Command:
      required: true
      content: {application/json: {schema: {$ref: "#/components/schemas/Command"}}}
    Bytes:
      content: {application/octet-stream: {schema: {type: string, format: binary}}}
  responses:
    Error: {description: A refusal or a failure., content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    Box: {description: The box., content: {application/json: {schema: {$ref: "#/components/schemas/Box"}}}}
    Process: {description: The process., content: {application/json: {schema: {$ref: "#/components/schemas/Process"}}}}
    Approval: {description: The request., content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}}
    Entry: {description: The file., content: {application/json: {schema: {$ref: "#/components/schemas/Entry"}}}}
    Tar: {description: "A tar archive, which a box wrote: unpack it with care.", content: {application/x-tar: {schema: {type: string, format: binary}}}}
    Snapshot: {description: The snapshot., content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}}
    Image: {description: The image., content: {application/json: {schema: {$ref: "#/components/schemas/Image"}}}}
    ImageRemoval:
      description: What is gone.
      content:
        application/json:
          schema:
            type: object
            required: [names, images, freed, deferred]
            properties:
              names: {type: array, items: {type: string}}
              images: {type: array, items: {type: string}}
              freed: {type: integer, description: Bytes.}
              deferred: {type: boolean, description: "The files go once the pulls, commits and transfers under way have ended."}
  schemas:
    Size:
      description: Bytes, or text such as `512m` or `2GiB`; every unit is a power of 1024.
      oneOf: [{type: integer, minimum: 0}, {type: string}]
    Duration:
      description: Seconds, or text such as `90s` or `1h30m`; more than zero and at most 365 days.
      oneOf: [{type: number, minimum: 0}, {type: string}]
    Text:
      description: A string, or an object for bytes that are not UTF-8. It holds no NUL.
      oneOf:
        - {type: string}
        - {type: object, additionalProperties: false, required: [base64], properties: {base64: {type: string}}}
    Env: {type: object, description: A variable that holds the value of one of the box's secrets is refused., additionalProperties: {$ref: "#/components/schemas/Text"}}
    Cursor: {type: string, nullable: true, description: Pass it as `after` for the next page; null on the last.}
    Reason: {type: string, enum: [exited, signaled, timeout, oom, expired, stopped, budget, infrastructure]}
    Terminal:
      type: object
      additionalProperties: false
      required: [rows, cols]
      properties:
        rows: {type: integer, minimum: 1, maximum: 65535}
        cols: {type: integer, minimum: 1, maximum: 65535}
    Command:
      type: object
      additionalProperties: false
      description: Exactly one of `argv` and `command`.
      properties:
        tag: {nullable: true, type: string, minLength: 1, maxLength: 8192, description: "The caller's own note. It is stored in the clear, and shown with the process."}
        argv: {nullable: true, type: array, items: {$ref: "#/components/schemas/Text"}, description: Only `entrypoint` permits an empty one.}
        command: {nullable: true, allOf: [$ref: "#/components/schemas/Text"]}
        entrypoint:
          nullable: true
          type: boolean
          description: Only in a BoxRequest's `main`. Run the image's ENTRYPOINT, followed by `argv` or else by the image's CMD.
        shell:
          nullable: true
          type: string
          pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"
          description: Run `command` in the persistent shell of this name, which keeps its directory, variables and functions.
        fresh_shell: {nullable: true, type: boolean, description: With `shell`. Forget what that shell has kept first.}
        user: {nullable: true, type: string, description: "A name, a uid or uid:gid. By default the image's USER, or uid 1000; any other needs a box with `root`."}
        cwd: {nullable: true, allOf: [$ref: "#/components/schemas/Text"]}
        env: {nullable: true, allOf: [$ref: "#/components/schemas/Env"]}
        timeout: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
        stdin:
          nullable: true
          description: |
            For `exec`, the whole input (which may hold NUL). For a process, true keeps stdin open
            for the stdin route. By default it is closed.
          oneOf: [{type: boolean}, {$ref: "#/components/schemas/Text"}]
        tty: {nullable: true, allOf: [$ref: "#/components/schemas/Terminal"]}
        lossless: {nullable: true, type: boolean, description: "Rather than drop output, wait up to 30 seconds for a reader to come or to come back."}
    Mount:
      type: object
      additionalProperties: false
      required: [target]
      description: It has either `grant` or `upload`.
      properties:
        grant: {nullable: true, type: string, description: "A handle from the launcher's socket (docs/architecture.md): the API takes no host path. A box on Kubernetes answers `needs_upload`."}
        upload: {type: string, description: "The id of a baseline's tree, which is copied to the target, /in/NAME. It is a tar archive of a directory's contents, unless there is a `file_mode`."}
        file_mode: {type: integer, minimum: 0, maximum: 511, description: "With `upload`: it is one file, with these permission bits."}
        target: {$ref: "#/components/schemas/Text"}
        source: {nullable: true, type: string, description: For the record only.}
        live: {nullable: true, type: boolean, description: "The host's own mount, as with `--mount`; otherwise an overlay or a copy, as with `--in`."}
        writable: {nullable: true, type: boolean}
    Rules:
      type: array
      maxItems: 1024
      description: Each is text as `--allow` takes it, or an object as in a policy file (docs/policy.md).
      items: {oneOf: [{type: string}, {type: object}]}
    Bindings:
      type: array
      maxItems: 1024
      items:
        oneOf:
          - {type: string, description: "`NAME@HOST[:PORT]`, as `--secret` takes it."}
          - type: object
            description: As a secret in a policy file, but with its name and no `from`.
            additionalProperties: false
            required: [name, hosts]
            properties:
              name: {type: string}
              hosts: {type: array, items: {type: string}}
              as: {oneOf: [{type: string, enum: [bearer]}, {type: object}]}
              foreign_credentials: {type: boolean}
              plain_http: {type: boolean}
    SecretValue: {type: string, minLength: 1, description: "At most 16 KiB, with no NUL."}
    SecretValues:
      type: object
      description: |
        By name. A secret that is not listed comes from the store: from the entry that its
        `from.store` names or, if it would come from a variable, from the entry of its own name.
        Otherwise the request is refused with `secret_unavailable`. Where the manifest's ceiling
        gives a secret's `from`, an entry of another kind, or another entry of the store, is refused.
      additionalProperties:
        type: object
        additionalProperties: false
        minProperties: 1
        maxProperties: 1
        properties:
          value: {nullable: true, allOf: [$ref: "#/components/schemas/SecretValue"]}
          command: {nullable: true, type: string, description: "A handle from the launcher's socket: the API takes no host command."}
          store: {nullable: true, type: string, description: An entry of the store; the box follows its changes.}
    Mirrors:
      type: object
      description: Where each package preset, such as `pip`, downloads from (docs/packages.md). Only those that are allowed are read.
      additionalProperties:
        type: object
        additionalProperties: true
        required: [urls]
        properties:
          urls:
            type: array
            items:
              type: object
              additionalProperties: true
              required: [url]
              properties:
                url: {type: string, description: With no user or password.}
                paths: {nullable: true, type: array, items: {type: string}}
                credential:
                  nullable: true
                  oneOf:
                    - {type: string, enum: [bearer]}
                    - {type: object, required: [basic], properties: {basic: {type: string, description: The user.}}}
                secret: {nullable: true, allOf: [$ref: "#/components/schemas/SecretValue"]}
    Upstream:
      type: object
      additionalProperties: false
      description: How the gate reaches the world for this box. It is kept encrypted, and never shown.
      properties:
        http_proxy: {nullable: true, type: string, minLength: 1, maxLength: 16384}
        https_proxy: {nullable: true, type: string, minLength: 1, maxLength: 16384}
        no_proxy: {nullable: true, type: string, minLength: 1, maxLength: 16384}
        ca: {nullable: true, type: string, minLength: 1, maxLength: 524288, description: PEM certificates to trust beside the system's.}
    Revision: {type: string, pattern: "^[0-9a-f]{64}$", description: "SHA-256 of the compiled policy, as compact JSON with sorted keys."}
    Network:
      type: object
      required: [revision, allow, secrets, bytes_up, bytes_down]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        allow:
          type: array
          items: {type: object, required: [rule, origin], properties: {rule: {type: string}, origin: {type: string}}}
        secrets:
          type: array
          items:
            type: object
            required: [name, hosts, source, placeholder]
            properties:
              name: {type: string}
              hosts: {type: array, items: {type: string}}
              source: {type: string, enum: [env, file, store, command, mirror, value]}
              placeholder: {type: string, description: What the variable holds in the box.}
        bytes_up: {type: integer}
        bytes_down: {type: integer}
    BrowserAction:
      description: browser-actions.md lists the members that each action takes. Any other is refused.
      type: object
      additionalProperties: false
      required: [action]
      properties:
        action:
          type: string
          enum: [goto, back, forward, reload, click, hover, type, press, select, upload, scroll, read, screenshot, download,
            wait, evaluate, resize, tabs, open_tab, switch_tab, close_tab, close]
        timeout: {nullable: true, description: 30 seconds by default and at most 10 minutes., allOf: [$ref: "#/components/schemas/Duration"]}
        url: {nullable: true, type: string, minLength: 1, maxLength: 8192, description: "`http://`, `https://` or `about:blank`."}
        wait_until: {nullable: true, type: string, enum: [load, domcontentloaded, networkidle, commit, null]}
        ref: {nullable: true, type: string, pattern: "^[a-z0-9]{1,32}$", description: From the page's tree.}
        selector: {nullable: true, type: string, minLength: 1, maxLength: 2048, description: One of Playwright's.}
        x: {nullable: true, type: integer, minimum: 0, maximum: 4096}
        "y": {nullable: true, type: integer, minimum: 0, maximum: 4096}
        button: {nullable: true, type: string, enum: [left, right, middle, null]}
        count: {nullable: true, type: integer, minimum: 1, maximum: 3}
        text: {nullable: true, type: string, maxLength: 65536, description: It is never recorded.}
        submit: {nullable: true, type: boolean}
        keys: {nullable: true, type: string, minLength: 1, maxLength: 64}
        values: {nullable: true, type: array, maxItems: 64, items: {type: string, maxLength: 2048}}
        paths: {nullable: true, type: array, maxItems: 64, items: {type: string, maxLength: 4095}}
        direction: {nullable: true, type: string, enum: [up, down, left, right, null]}
        pixels: {nullable: true, type: integer, minimum: 1, maximum: 1000000}
        format: {nullable: true, type: string, enum: [text, tree, html, png, jpeg, null]}
        offset: {nullable: true, type: integer, minimum: 0, maximum: 2147483647}
        limit: {nullable: true, type: integer, minimum: 1, maximum: 1000000}
        quality: {nullable: true, type: integer, minimum: 1, maximum: 100}
        full_page: {nullable: true, type: boolean}
        for_text: {nullable: true, type: string, minLength: 1, maxLength: 2048}
        gone: {nullable: true, type: boolean}
        duration: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
        script: {nullable: true, type: string, minLength: 1, maxLength: 262144}
        width: {nullable: true, type: integer, minimum: 100, maximum: 4096}
        height: {nullable: true, type: integer, minimum: 100, maximum: 4096}
        tab: {nullable: true, type: integer, minimum: 1, maximum: 2147483647}
        accept_dialogs: {nullable: true, type: boolean}
    BrowserTab:
      type: object
      required: [id, url, title, current]
      properties:
        id: {type: integer, nullable: true}
        url: {type: string, nullable: true}
        title: {type: string, nullable: true}
        current: {type: boolean}
    BrowserResult:
      description: All but `action`, `denied`, `duration_ms` and an error's `remedy` is the box's word, or a page's.
      type: object
      required: [action, error, tab, url, title, started, downloads, dialogs, denied, duration_ms]
      properties:
        action: {type: string}
        error:
          type: object
          nullable: true
          required: [code, message, remedy]
          properties:
            code: {type: string, enum: [failed, timeout, navigation_failed, no_such_element, no_such_tab, too_large, crashed]}
            message: {type: string}
            remedy: {type: string}
        tab: {type: integer, nullable: true, description: The current one afterwards.}
        url: {type: string, nullable: true}
        title: {type: string, nullable: true}
        started: {type: boolean, description: The browser was started for this action.}
        status: {type: integer, nullable: true, description: Of the page that was gone to.}
        text: {type: string, nullable: true}
        next_offset: {type: integer, nullable: true, description: Null if that was the end of the text.}
        image:
          type: object
          required: [media_type, base64]
          properties: {media_type: {type: string, enum: [image/png, image/jpeg]}, base64: {type: string}}
        value: {description: "A script's value, the options that were selected, or where the page is scrolled to."}
        tabs: {type: array, items: {$ref: "#/components/schemas/BrowserTab"}}
        downloads:
          type: array
          items:
            type: object
            required: [url, path, size, failure]
            properties:
              url: {type: string, nullable: true}
              path: {type: string, nullable: true}
              size: {type: integer, nullable: true}
              failure: {type: string, nullable: true}
        dialogs:
          type: array
          items:
            type: object
            required: [type, message, accepted]
            properties:
              type: {type: string, nullable: true}
              message: {type: string, nullable: true}
              accepted: {type: boolean}
        denied: {type: array, items: {$ref: "#/components/schemas/Denial"}}
        duration_ms: {type: integer}
    Denial:
      type: object
      required: [host, port, reason, rule, grant, message]
      properties:
        host: {type: string, nullable: true}
        port: {type: integer, nullable: true, description: Null at a look-up.}
        reason: {type: string}
        rule: {type: string, nullable: true, description: The one that came closest.}
        grant: {type: string, nullable: true, description: "The option that would have allowed it, safe to paste in a shell."}
        message: {type: string}
        method: {type: string, nullable: true}
        path: {type: string, nullable: true}
        detail: {type: string, nullable: true}
    Approval:
      type: object
      required: [id, state, kind, subject, arguments, box, session, workflow, principal, asked_at, expires_at, by, answered_at, holds_until]
      properties:
        id: {type: string}
        state: {type: string, enum: [waiting, approved, rejected, expired, withdrawn, refused, lost, revoked]}
        kind: {type: string, enum: [host, rule, budget, tool, command, file]}
        subject: {type: string}
        arguments: {description: Exactly what is approved. The box chose it.}
        box: {type: string}
        box_name: {type: string, nullable: true}
        profile: {type: string, nullable: true}
        session: {type: string}
        workflow: {type: string}
        principal: {type: string}
        on_behalf_of: {type: string, nullable: true}
        asked_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        by: {type: string, nullable: true}
        answered_at: {type: string, nullable: true, format: date-time}
        holds_until: {type: string, nullable: true, format: date-time, description: For an approval for the session.}
    WebhookSecret:
      type: object
      required: [secret]
      properties:
        secret: {type: string}
    StoredSecret:
      type: object
      required: [name, created_at, updated_at]
      properties:
        name: {type: string}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
    PolicyFile:
      type: object
      additionalProperties: false
      required: [text]
      properties:
        text: {type: string, description: "A policy file (docs/policy.md), of at most 256 KiB."}
        name: {nullable: true, type: string, description: What errors call it.}
    ToolPin:
      type: object
      required: [server, digest, state, tools, added, changed, removed, box, seen_at, accepted_at]
      properties:
        server: {type: string}
        digest: {type: string}
        state: {type: string, enum: [accepted, held]}
        tools: {type: array, items: {type: object}}
        added: {type: array, items: {type: string}, description: "While it is held, against the set that was accepted last; so are the next two."}
        changed: {type: array, items: {type: string}}
        removed: {type: array, items: {type: string}}
        box: {type: string, description: The first that was shown it.}
        seen_at: {type: string, format: date-time}
        accepted_at: {type: string, format: date-time, nullable: true}
    BoxRequest:
      type: object
      additionalProperties: false
      properties:
        image: {nullable: true, type: string, default: host, description: "`host`, a snapshot, or an image by name or id."}
        files_only: {nullable: true, type: boolean, description: "If `image` is a snapshot with processes, do not resume them."}
        isolation:
          nullable: true
          type: string
          description: >-
            `container`, `gvisor`, `microvm`, or `strongest`, the best that works here for this box. By default
            the least that its snapshot and the manifest call for, or else `container`.
        emulate: {nullable: true, type: boolean, description: Let a microvm box run without KVM if that does not work. It is then no security boundary.}
        budget: {nullable: true, allOf: [$ref: "#/components/schemas/Caps"]}
        policy: {nullable: true, allOf: [$ref: "#/components/schemas/PolicyFile"]}
        profile: {nullable: true, type: string, description: "Of that file or of the manifest; by default `default`, or the file's only one."}
        allow: {nullable: true, allOf: [$ref: "#/components/schemas/Rules"]}
        secrets: {nullable: true, allOf: [$ref: "#/components/schemas/Bindings"]}
        secret_values: {nullable: true, allOf: [$ref: "#/components/schemas/SecretValues"]}
        mirrors: {nullable: true, allOf: [$ref: "#/components/schemas/Mirrors"]}
        upstream: {nullable: true, allOf: [$ref: "#/components/schemas/Upstream"]}
        name: {nullable: true, type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$", description: Unique among running boxes.}
        session: {nullable: true, type: string, minLength: 1, maxLength: 255, description: By default the box's id.}
        workflow: {nullable: true, type: string, minLength: 1, maxLength: 255, default: default}
        labels: {nullable: true, type: object, maxProperties: 64, additionalProperties: {type: string, maxLength: 1024}}
        env: {nullable: true, allOf: [$ref: "#/components/schemas/Env"]}
        root: {nullable: true, type: boolean}
        nesting: {nullable: true, type: boolean, description: "Lets it make user namespaces, as Chromium's sandbox does. By default, as the profile says."}
        limits:
          nullable: true
          type: object
          additionalProperties: false
          description: A limit that is given and cannot be enforced refuses the box.
          properties:
            cpus: {nullable: true, type: number, minimum: 0.01, maximum: 1024, default: 2}
            memory: {nullable: true, allOf: [$ref: "#/components/schemas/Size"]}
            disk: {nullable: true, allOf: [$ref: "#/components/schemas/Size"]}
            disk_in_memory: {nullable: true, type: boolean, description: "The disk then counts as memory, and is half of it by default."}
            pids: {nullable: true, type: integer, minimum: 4, maximum: 1000000, default: 1024}
            ttl: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
        mounts: {nullable: true, type: array, maxItems: 64, items: {$ref: "#/components/schemas/Mount"}}
        main: {nullable: true, allOf: [$ref: "#/components/schemas/Command"]}
        end_with_main: {nullable: true, type: boolean, description: End the box when its main process (process 1) ends.}
        keep_out: {nullable: true, type: boolean, description: Keep what is in /out when the box ends.}
        ephemeral: {nullable: true, type: boolean, description: End the box when this connection closes.}
        persistent: {nullable: true, type: boolean, description: "No ttl unless one is given; it is started again on its files after a reboot, or if its guest dies."}
        idle: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
        # With it, a pause on request moves the deadline this far ahead, and the ttl starts anew at the resume.
        # It needs a ttl, and is cut to the longest that the manifest and the key allow.
        keep_paused: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
        pause_at_expiry: {nullable: true, type: boolean, description: "When its ttl runs out it is paused, for `keep_paused`, rather than ended."}
        at_home: {nullable: true, type: boolean, description: "Commands and file calls run as uid 1000 in /home/user, whatever the image says, and login shells keep their PATH."}
        record: {nullable: true, allOf: [$ref: "#/components/schemas/Record"]}
        replay_of: {nullable: true, type: string, minLength: 1, maxLength: 255, description: "A box's id or name. The new box is ephemeral, starts as that one did, and has its door shut. Only `image`, `mounts` and `project` may go with it, and not from a key."}
        servers: {nullable: true, type: object, maxProperties: 32, additionalProperties: {type: object}, description: "More tool servers, written as in a policy. Their `env` and `headers` are kept sealed. Not for a key."}
        server_secrets: {nullable: true, allOf: [$ref: "#/components/schemas/SecretValues"], description: "Values for the servers' secrets, none from a command. Not for a key."}
        on_behalf_of: {nullable: true, type: string, description: A principal of the manifest. The box has only the rights that both have.}
        as_built: {nullable: true, type: boolean, description: "For a step of a build: add no account to the image, and change no owner."}
        project: {nullable: true, type: string, description: "An uploaded baseline, whose tree replaces the contents of /workspace before any command starts."}
        project_name: {nullable: true, type: string, minLength: 1, maxLength: 255, description: "Which project it works on, for the scope of its memory."}
    Box:
      type: object
      required: [id, name, state, image, isolation, session, workflow, principal, labels, root, limits, mounts, profile, network,
                 enforced, warnings, usage, ephemeral, end_with_main, main, out, created_at, expires_at, ended_at, reason, detail]
      properties:
        id: {type: string}
        name: {type: string, nullable: true}
        state:
          type: string
          enum: [starting, running, paused, restarting, failed, stopped, ending, ended]
          description: "`failed` is a persistent box that could not be started again: its files are kept, and `detail` says why. `stopped` is one whose processes a stop has ended."
        stop: {type: string, description: "The id of the stop that keeps it, frozen or stopped."}
        spending:
          type: object
          description: Only in a list that asks for it.
          required: [usd, caps]
          properties:
            usd: {type: number, description: What it and its forks have spent.}
            caps: {type: object, additionalProperties: {type: object, additionalProperties: true}, description: "For each kind of cap that binds it, the tightest: a Spending with its `scope`."}
        paused_by: {type: string, nullable: true, description: "`request`, or `idle`, from which any call wakes it."}
        image: {type: string}
        image_id: {type: string, description: "The image beneath its files, unless that is `host`. On Kubernetes, its reference."}
        backend: {type: string, enum: [kubernetes], description: "Absent for this machine."}
        parent: {type: string, nullable: true, description: The box that it was forked from.}
        family: {type: string, description: "The first box of its line, which all its forks share byte caps with."}
        persistent: {type: boolean}
        idle: {type: number, nullable: true, description: Seconds without a call or a command after which it is paused.}
        keep_paused: {type: number, description: Seconds for which a pause on request may last.}
        pause_at_expiry: {type: boolean}
        at_home: {type: boolean}
        on_behalf_of: {type: string}
        as_built: {type: boolean}
        record: {$ref: "#/components/schemas/Record"}
        replay_of: {type: string}
        project: {type: string, description: "Its baseline, if it has a project. Forks and boxes from its snapshots have the same."}
        project_name: {type: string}
        isolation: {type: string, enum: [container, gvisor, microvm]}
        emulated: {type: boolean, description: It is a microVM without KVM.}
        resumed: {type: boolean, description: It began with the processes of its parent or its snapshot.}
        on_disk: {type: boolean, description: "It is paused, and uses no memory."}
        session: {type: string}
        workflow: {type: string}
        principal: {type: string}
        key: {type: string, description: "The id of the key that made it, if one did."}
        labels: {type: object, additionalProperties: {type: string}}
        root: {type: boolean}
        nesting: {type: boolean}
        limits:
          type: object
          properties:
            cpus: {type: number}
            memory: {type: integer}
            disk: {type: integer}
            disk_in_memory: {type: boolean}
            pids: {type: integer}
            ttl: {type: number, nullable: true}
        mounts:
          type: array
          items:
            type: object
            properties:
              source: {type: string}
              target: {$ref: "#/components/schemas/Text"}
              live: {type: boolean}
              writable: {type: boolean}
        profile: {type: string}
        network: {$ref: "#/components/schemas/Network"}
        enforced:
          type: object
          description: What the enforcing code reports; empty while the box starts.
          properties:
            kernel: {type: string, enum: [host, gvisor, own]}
            version: {type: string, description: Of runsc or QEMU.}
            emulated: {type: boolean}
            rootless: {type: boolean}
            cpus: {type: string, enum: [cgroup, affinity]}
            memory: {type: string, enum: [cgroup, per-process, polled, machine], description: "`polled`: gVisor without a cgroup. `machine`: the size of a microVM's RAM."}
            pids: {type: string, enum: [cgroup, rlimit, guest-cgroup, polled]}
            disk: {type: string, enum: [quota, polled, device]}
            storage: {type: string, enum: [pool, image, directory, memory]}
            usr: {type: string, enum: [overlay, read-only]}
            network:
              type: string
              enum: [redirect, listeners, loopback]
              description: How connections reach the door. A box made before there was one has `loopback`.
            gate: {type: string, description: "What confines the gate, such as `seccomp+landlock`; `none` if there has been no gate."}
            seccomp: {type: string, enum: [allow-list, allow-list+nesting, runtime-default]}
            namespace: {type: string, description: "This and the next five are for a box on Kubernetes."}
            pod: {type: string}
            node: {type: string}
            runtime_class: {type: string, nullable: true, description: The RuntimeClass that the pod got.}
            network_policy: {type: string, description: "`canary unreachable`: the pod failed to reach the canary before it was handed out."}
            own_node: {type: string, enum: [reachable, unreachable], description: Whether the pod could connect to its node.}
            live_mounts: {type: string, enum: [none, read-only, writable], description: A socket in a live mount can be reached.}
        warnings: {type: array, items: {type: string}, description: For the user to read.}
        usage:
          type: object
          description: About a second old at most; what cannot be measured is left out.
          properties:
            memory: {type: integer}
            peak_memory: {type: integer}
            cpu_ms: {type: integer}
            pids: {type: integer}
            disk: {type: integer}
        usage_by_guest:
          type: array
          items: {type: string}
          description: The members of `usage` that are measured inside the sandbox, and so are only its word.
        ephemeral: {type: boolean}
        end_with_main: {type: boolean}
        main: {type: integer, nullable: true, description: The main process.}
        out: {type: string, enum: [none, pending, ready, collected, lost], description: "`none` also when /out was empty."}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time, nullable: true}
        ended_at: {type: string, format: date-time, nullable: true}
        reason: {type: string, nullable: true, description: "A Reason, once it is ending."}
        detail: {type: string, nullable: true, description: Why it failed or why /out was lost.}
    Process:
      type: object
      required: [id, box, command, state, pid, tty, stdin, started_at, result]
      properties:
        tag: {type: string}
        id: {type: integer}
        box: {type: string}
        command: {type: string, description: For people; cut at 4 KiB.}
        state: {type: string, enum: [running, ended]}
        pid: {type: integer, nullable: true, description: Inside the box.}
        tty: {type: boolean}
        stdin: {type: boolean, description: Whether it was started with stdin open.}
        started_at: {type: string, format: date-time}
        result: {type: object, nullable: true, description: A Result without the output.}
    Result:
      type: object
      required: [id, process, exit_code, reason, source, message, duration_ms, peak_memory, memory_limit, isolation, denied]
      properties:
        id: {type: string, description: The box.}
        process: {type: integer}
        exit_code: {type: integer, description: "The command's; 124 for timeout and expired; 125 for infrastructure; 128+N for a signal."}
        reason: {$ref: "#/components/schemas/Reason"}
        source: {type: string, enum: [host, guest], description: Whose word the reason is.}
        message: {type: string, nullable: true, description: "For any reason but `exited`: what happened and what to do."}
        signal: {type: integer}
        stdout: {type: string, description: "From `exec` only. Beyond 1 MiB, the first and last 512 KiB."}
        stderr: {type: string}
        truncated: {type: boolean}
        dropped_bytes: {type: integer}
        duration_ms: {type: integer}
        peak_memory: {type: integer, nullable: true, description: "The box's so far, file cache included; without a memory cgroup, the command's largest process's."}
        memory_limit: {type: integer}
        isolation: {type: string}
        emulated: {type: boolean}
        shell_restarted: {type: boolean, description: The persistent shell lost this command's changes.}
        denied: {type: array, maxItems: 32, items: {$ref: "#/components/schemas/Denial"}, description: "What the door refused it, by the guest's word."}
    OutputLine:
      type: object
      description: Output, or the result, or an error.
      properties:
        stream: {type: string, enum: [stdout, stderr]}
        offset: {type: integer}
        base64: {type: string}
        result: {$ref: "#/components/schemas/Result"}
        error: {$ref: "#/components/schemas/ErrorDetail"}
    Entry:
      type: object
      required: [type, mode, size, uid, gid, modified_at]
      properties:
        name: {$ref: "#/components/schemas/Text"}
        type: {type: string, enum: [file, directory, symlink, other]}
        mode: {type: string, example: "0644"}
        size: {type: integer}
        uid: {type: integer}
        gid: {type: integer}
        modified_at: {type: string, format: date-time}
        target: {$ref: "#/components/schemas/Text"}
        target_type: {type: string, enum: [file, directory, other], description: Of what a link leads to.}
        owner: {type: string}
        group: {type: string}
        xattrs: {type: object, additionalProperties: {type: string}, description: "Its `user.` attributes without that prefix, up to 4 KiB."}
    Caps:
      type: object
      additionalProperties: false
      description: What a box and its forks may spend. budgets.md defines each, and has their events.
      properties:
        usd: {nullable: true, type: number, minimum: 0, maximum: 1000000}
        tool_calls: {nullable: true, type: integer, minimum: 0, maximum: 1000000000}
        retries: {nullable: true, type: integer, minimum: 0, maximum: 1000000000}
        time: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
        net: {nullable: true, allOf: [$ref: "#/components/schemas/Size"]}
    Spending:
      type: object
      description: In dollars, calls, seconds or bytes.
      required: [limit, used, left]
      properties:
        limit: {type: number, nullable: true}
        used: {type: number}
        reserved: {type: number, description: "Of dollars, for calls that are under way."}
        left: {type: number, nullable: true}
    Budget:
      type: object
      required: [scope, name, principal, usd, tool_calls, retries, time, net]
      properties:
        scope: {type: string, enum: [box, session, workflow, tool]}
        name: {type: string}
        principal: {type: string}
        usd: {$ref: "#/components/schemas/Spending"}
        tool_calls: {$ref: "#/components/schemas/Spending"}
        retries: {$ref: "#/components/schemas/Spending"}
        time: {$ref: "#/components/schemas/Spending"}
        net: {$ref: "#/components/schemas/Spending"}
        within: {type: array, items: {type: object, additionalProperties: true}, description: "The other budgets whose caps bind this box, each in this same form."}
        unmetered: {type: array, items: {type: string}, description: "Under a cap on dollars, the box's rules for hosts that are not metered."}
    ForkRequest:
      type: object
      additionalProperties: false
      description: What is left out is as the parent has it. Anything wider than the parent is `forbidden`.
      properties:
        count: {nullable: true, type: integer, minimum: 1, maximum: 256, default: 1}
        files_only: {nullable: true, type: boolean, description: "Leave the processes out. Without it, a sandbox's forks cannot have other cpus or memory, nor a microVM's another disk."}
        isolation: {nullable: true, type: string, description: "The parent's, or `gvisor` for a container's fork."}
        name: {nullable: true, type: string, description: "With a count above 1, the forks are NAME-1, NAME-2 and so on."}
        labels: {nullable: true, type: object, additionalProperties: {nullable: true, type: string}, description: Added to the parent's.}
        env: {nullable: true, type: object, additionalProperties: {nullable: true, allOf: [$ref: "#/components/schemas/Text"]}, description: Added to the parent's.}
        limits: {nullable: true, allOf: [$ref: "#/components/schemas/BoxRequest/properties/limits"]}
        allow: {nullable: true, allOf: [$ref: "#/components/schemas/Rules"]}
        secrets: {nullable: true, type: array, items: {type: string}, description: "Those that it keeps, each `NAME` or `NAME@HOST[:PORT]`."}
        budget: {nullable: true, allOf: [$ref: "#/components/schemas/Caps"]}
        root: {nullable: true, type: boolean}
        nesting: {nullable: true, type: boolean, description: "By default as the parent's, unless `isolation` is a stronger one."}
        persistent: {nullable: true, type: boolean, default: false}
        idle: {nullable: true, allOf: [$ref: "#/components/schemas/Duration"]}
        keep_out: {nullable: true, type: boolean, default: false}
    Fork:
      type: object
      required: [parent, processes, boxes]
      properties:
        parent: {type: string}
        processes: {type: boolean, description: Whether the forks have the parent's processes as well as its files.}
        boxes: {type: array, items: {$ref: "#/components/schemas/Box"}}
    Tier:
      type: object
      required: [name, usable, emulated, version, code, cause, remedy]
      properties:
        name: {type: string, enum: [container, gvisor, microvm]}
        backend: {type: string, enum: [kubernetes], description: "Absent for this machine."}
        usable: {type: boolean}
        emulated: {type: boolean, description: "It is usable only with `emulate`."}
        version: {type: string, nullable: true, description: "Of runsc, QEMU or Kubernetes."}
        code: {type: string, nullable: true, description: "With the next two, as in an error: why it is not usable, or why KVM does not work."}
        cause: {type: string, nullable: true}
        remedy: {type: string, nullable: true}
    Snapshot:
      type: object
      required: [id, name, box, image, image_id, on_host, storage, size, processes, created_at]
      properties:
        id: {type: string}
        name: {type: string}
        box: {type: string, nullable: true, description: Null if it was imported.}
        image: {type: string, nullable: true, description: What that box was made from.}
        image_id: {type: string, nullable: true}
        backend: {type: string, enum: [kubernetes], description: "Absent for this machine."}
        on_host: {type: boolean, description: "It holds only changes to the `host` image."}
        storage: {type: string, nullable: true}
        size: {type: integer, nullable: true, description: "Of the files that the box had changed, or of the imported image."}
        processes: {type: boolean, description: It has its box's memory.}
        memory_size: {type: integer, description: "Of that, on disk."}
        isolation: {type: string, nullable: true, description: "Its box's; null if it is only an imported image, which suits any tier."}
        emulated: {type: boolean}
        created_at: {type: string, format: date-time}
    Image:
      type: object
      required: [id, names, tree, on_host, size, layers, config, added_at]
      properties:
        id: {type: string, pattern: "^sha256:[0-9a-f]{64}$", description: Its manifest's digest.}
        names: {type: array, items: {type: string}}
        tree: {type: string, description: The directory of its files in the store. Images can share one.}
        on_host: {type: boolean, description: It holds only changes to the `host` image.}
        size: {type: integer, description: "Bytes, unpacked."}
        layers: {type: integer}
        created: {type: string, description: As the image itself says.}
        added_at: {type: string, format: date-time}
        config:
          type: object
          properties:
            Env: {type: array, items: {type: string}}
            WorkingDir: {type: string}
            User: {type: string}
            Entrypoint: {type: array, items: {type: string}}
            Cmd: {type: array, items: {type: string}}
    Project:
      type: object
      required: [box, name, baseline, state, files, commits, detail, ended_at, expires_at]
      properties:
        box: {type: string}
        name: {type: string, nullable: true}
        baseline: {type: string}
        state: {enum: [live, kept, lost]}
        files: {type: integer, nullable: true, description: "Once they are kept: how many differ, by the guest's word."}
        commits: {type: boolean, nullable: true}
        detail: {type: string, nullable: true, description: Why they were lost.}
        ended_at: {type: string, nullable: true, format: date-time}
        expires_at: {type: string, nullable: true, format: date-time}
    DriveFile:
      type: object
      required: [path, version, size, sha256, removed, created_at, by]
      properties:
        path: {type: string}
        version: {type: integer}
        size: {type: integer}
        sha256: {type: string, nullable: true}
        removed: {type: boolean}
        created_at: {type: string, format: date-time}
        by:
          type: object
          description: As the host saw it. The last three are null for a call from outside a box.
          required: [principal, box, session, workflow]
          properties:
            principal: {type: string}
            box: {type: string, nullable: true}
            session: {type: string, nullable: true}
            workflow: {type: string, nullable: true}
    Record:
      type: object
      additionalProperties: false
      properties:
        changes: {nullable: true, type: array, maxItems: 16, items: {type: string, minLength: 1, maxLength: 1024}, description: "Where changes are recorded, in place of the working directory and /out. Empty for nowhere."}
        reads: {nullable: true, type: array, maxItems: 16, items: {type: string, minLength: 1, maxLength: 1024}}
        replay: {nullable: true, type: boolean, description: "False keeps nothing for `hutch replay`."}
    Event:
      type: object
      required: [seq, time, type, source, box, session, workflow, principal, data]
      properties:
        seq: {type: integer}
        time: {type: string, format: date-time}
        type:
          type: string
          description: |
            `box.created`, `box.adopted`, `box.renewed`, `box.ended` (reason); `command.started`
            (process, command), `command.signaled`, `command.ended` (exit_code, reason); `file.read`,
            `file.write`, `file.stat`, `file.list`, `file.mkdir`, `file.move`, `file.remove`,
            `file.read_tree`, `file.write_tree`, `file.watch` (path, and error if it failed);
            `out.collected`; `limit.hit` (limit: `memory`, `pids`, `disk` or `ttl`; value);
            `network.denied` (a Denial), `network.connected` (host, port, address, rule),
            `network.closed` (host, port, protocol, bytes_up, bytes_down, duration_ms),
            `network.failed` (host, port, message), `network.request` (host, port, method, path, status,
            rule, secrets), `network.login` (host, port, user, database, secret), `network.summary`
            (counts, of events left out in a flood), `network.lost` (message: the box reaches nothing);
            `policy.changed` (revision, previous; the rules `allowed` and `revoked`; the `secrets` that
            changed); `secret.minted` (name, expires_at), `secret.revoked` (name, count),
            `secret.failed` (name, action: `mint` or `revoke`; message); `code.started` (context,
            language, code), `code.ended` (context, reason); `port.opened`, `port.visited` (port);
            `key.created`, `key.revoked`, `key.expired` (key, principal). Those of snapshots, forks and
            pauses are in snapshots.md, `approval.*` in approvals.md, `image.*` in images.md, `changes.*` in projects.md and `drive.*` in drive.md.
            `command.changed`, `command.read`, `events.*` and `replay.gap` are in timeline.md, and `desktop.*` in desktop.md.
            `browser.*` are in browser-actions.md.
        source: {type: string, enum: [host, guest]}
        box: {type: string}
        session: {type: string}
        workflow: {type: string}
        principal: {type: string}
        data: {type: object}
        traceparent: {type: string, description: "On `box.created` and `command.started`: that header of the request, if it was valid."}
    Name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"}
    Key:
      type: object
      required: [id, name, principal, profiles, local, max_boxes, rate, created_at, expires_at]
      properties:
        id: {type: string}
        key: {type: string, description: Only when it is made.}
        name: {type: string, nullable: true}
        principal: {type: string}
        profiles: {type: array, items: {type: string}}
        local: {type: boolean}
        max_boxes: {type: integer}
        rate: {type: integer}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, nullable: true, format: date-time}
    Outcome:
      type: object
      required: [box, outcome]
      properties:
        box: {type: string}
        outcome: {type: string, enum: [success, failure, infrastructure]}
        score: {type: number}
    CostReport:
      type: object
      required: [box_hour, rows, total]
      properties:
        box_hour: {type: number, description: The manifest's rate in dollars.}
        rows: {type: array, items: {$ref: "#/components/schemas/CostRow"}}
        total: {$ref: "#/components/schemas/CostRow"}
    CostRow:
      type: object
      description: The total has no principal, workflow or profile.
      required: [boxes, successes, failures, infrastructure, unrated, success_rate, mean_score, box_seconds, model_usd, tools_usd, box_usd, total_usd, infrastructure_usd, usd_per_success]
      properties:
        principal: {type: string}
        workflow: {type: string}
        profile: {type: string}
        boxes: {type: integer}
        successes: {type: integer}
        failures: {type: integer}
        infrastructure: {type: integer}
        unrated: {type: integer}
        success_rate: {type: number, nullable: true, description: Among successes and failures.}
        mean_score: {type: number, nullable: true, description: Among successes and failures that have one.}
        box_seconds: {type: number}
        model_usd: {type: number}
        tools_usd: {type: number}
        box_usd: {type: number}
        total_usd: {type: number}
        infrastructure_usd: {type: number, description: The part of the total that infrastructure failures cost.}
        usd_per_success: {type: number, nullable: true}
    Stop:
      type: object
      required: [id, kind, name, principal, freeze, reason, by, created_at]
      properties:
        id: {type: string}
        kind: {type: string, enum: [box, session, workflow, tool]}
        name: {type: string, description: "For a box, its id."}
        principal: {type: string, nullable: true, description: Null for all.}
        freeze: {type: boolean}
        reason: {type: string, nullable: true}
        by: {type: object, properties: {principal: {type: string}, key: {type: string, nullable: true, description: Null for the owner.}}}
        created_at: {type: string, format: date-time}
        boxes:
          type: array
          description: "Only when it is made or lifted: the boxes that were alive in its scope, as they are now."
          items: {type: object, properties: {id: {type: string}, state: {type: string}}}
        warnings: {type: array, items: {type: string}, description: "Likewise: what went wrong, such as a secret that was not revoked."}
    Memory:
      type: object
      required: [id, text, scope, provenance, created_at, expires_at]
      properties:
        id: {type: string}
        text: {type: string}
        scope:
          type: object
          description: A box sees the entry only if all of this is as its own.
          properties:
            kind: {type: string, enum: [session, workflow, project, principal]}
            principal: {type: string}
            on_behalf_of: {type: string, nullable: true}
            session: {type: string, nullable: true}
            workflow: {type: string, nullable: true}
            project: {type: string, nullable: true}
            risk: {type: string, nullable: true}
        provenance:
          type: object
          properties:
            principal: {type: string}
            on_behalf_of: {type: string, nullable: true}
            key: {type: string, nullable: true}
            box: {type: string, nullable: true}
            session: {type: string, nullable: true}
            workflow: {type: string, nullable: true}
            untrusted: {type: boolean}
            sources: {type: array, items: {type: string}, description: The first kinds of untrusted content that its writer had taken in.}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
    Language: {type: string, enum: [python, javascript, bash], default: python}
    Pixel: {type: integer, minimum: 0, maximum: 32767}
    DesktopAction:
      description: The `input` of Anthropic's computer tool, and more. desktop.md says which members each action takes.
      type: object
      additionalProperties: false
      required: [action]
      properties:
        action:
          type: string
          enum: [screenshot, zoom, cursor_position, wait, mouse_move, left_click, right_click, middle_click, back_click,
            forward_click, double_click, triple_click, left_mouse_down, left_mouse_up, left_click_drag, scroll, type, key,
            hold_key, list_windows, focus_window, move_window, maximize_window, minimize_window, close_window, launch, open]
        coordinate: {nullable: true, type: array, minItems: 2, maxItems: 2, items: {$ref: "#/components/schemas/Pixel"}}
        start_coordinate: {nullable: true, type: array, minItems: 2, maxItems: 2, items: {$ref: "#/components/schemas/Pixel"}}
        size: {nullable: true, type: array, minItems: 2, maxItems: 2, items: {$ref: "#/components/schemas/Pixel"}}
        region: {nullable: true, type: array, minItems: 4, maxItems: 4, items: {$ref: "#/components/schemas/Pixel"}}
        text: {nullable: true, type: string, maxLength: 8192}
        scroll_direction: {nullable: true, type: string, enum: [up, down, left, right, null]}
        scroll_amount: {nullable: true, type: integer, minimum: 0, maximum: 100}
        repeat: {nullable: true, type: integer, minimum: 1, maximum: 100}
        duration: {nullable: true, type: number, minimum: 0, maximum: 100}
        window: {nullable: true, type: integer, minimum: 1, maximum: 4294967295}
        application: {nullable: true, type: string, minLength: 1, maxLength: 255}
        target: {nullable: true, type: string, minLength: 1, maxLength: 4096}
    DesktopActionByType:
      description: The `action` of OpenAI's `computer_call`.
      type: object
      additionalProperties: false
      required: [type]
      properties:
        type: {type: string, enum: [click, double_click, drag, keypress, move, screenshot, scroll, type, wait]}
        x: {$ref: "#/components/schemas/Pixel"}
        y: {$ref: "#/components/schemas/Pixel"}
        button: {nullable: true, type: string, enum: [left, right, wheel, middle, back, forward, null]}
        keys: {nullable: true, type: array, maxItems: 16, items: {type: string, minLength: 1, maxLength: 32}}
        path:
          type: array
          minItems: 2
          maxItems: 256
          items: {type: object, additionalProperties: false, required: [x, y], properties: {x: {$ref: "#/components/schemas/Pixel"}, y: {$ref: "#/components/schemas/Pixel"}}}
        scroll_x: {nullable: true, type: integer, minimum: -10000, maximum: 10000}
        scroll_y: {nullable: true, type: integer, minimum: -10000, maximum: 10000}
        text: {type: string, maxLength: 8192}
    DesktopResult:
      description: All but `action` is the box's word.
      type: object
      required: [action, width, height, coordinate]
      properties:
        action: {type: string, description: "In DesktopAction's words."}
        width: {type: integer}
        height: {type: integer}
        coordinate: {type: array, items: {type: integer}, description: Where the pointer is.}
        image: {type: string, description: A PNG in base64.}
        windows:
          description: After an action on windows or applications; the topmost first.
          type: array
          items:
            type: object
            required: [id, title, application, x, y, width, height, focused, minimized]
            properties:
              id: {type: integer}
              title: {type: string}
              application: {type: string}
              x: {type: integer}
              y: {type: integer}
              width: {type: integer}
              height: {type: integer}
              focused: {type: boolean}
              minimized: {type: boolean}
    Context:
      type: object
      required: [id, language, cwd]
      properties:
        id: {type: string}
        language: {$ref: "#/components/schemas/Language"}
        cwd: {type: string, nullable: true, description: Where it starts; null for where commands do.}
    CodeReason: {type: string, enum: [finished, error, timeout, interrupted, died]}
    CodeData: {type: object, description: "One value in several forms, by media type, as interpreter.md lists them. The box wrote it."}
    CodeResult:
      type: object
      required: [context, reason, stdout, stderr, truncated, results, error, execution_count, state_lost, duration_ms]
      properties:
        context: {type: string}
        reason: {$ref: "#/components/schemas/CodeReason"}
        stdout: {type: string, description: Its first and last 512 KiB.}
        stderr: {type: string}
        truncated: {type: boolean, description: "Output was left out, or results beyond 32 MiB."}
        dropped_bytes: {type: integer}
        results:
          type: array
          items:
            type: object
            required: [main, data]
            properties:
              main: {type: boolean, description: It is the value of the last expression.}
              data: {$ref: "#/components/schemas/CodeData"}
        error:
          type: object
          nullable: true
          required: [name, value, traceback]
          properties: {name: {type: string}, value: {type: string}, traceback: {type: string}}
        execution_count: {type: integer}
        state_lost: {type: boolean, description: "The interpreter ended in this cell, or since the last."}
        duration_ms: {type: integer}
    CodeItem:
      type: object
      description: |
        By `type`: `stdout` and `stderr` have text; `result` has main and data; `error` has name, value and
        traceback; `end` has the rest, as in a CodeResult. A line with `error` alone is a failure of the call.
      properties:
        type: {type: string, enum: [stdout, stderr, result, error, end]}
        text: {type: string}
        main: {type: boolean}
        data: {$ref: "#/components/schemas/CodeData"}
        name: {type: string}
        value: {type: string}
        traceback: {type: string}
        context: {type: string}
        reason: {$ref: "#/components/schemas/CodeReason"}
        execution_count: {type: integer}
        state_lost: {type: boolean}
        duration_ms: {type: integer}
        error: {$ref: "#/components/schemas/ErrorDetail"}
    Daemon:
      type: object
      required: [pid, launcher_pid, gate_pid, version, principal, boxes, started_at]
      properties:
        pid: {type: integer}
        launcher_pid: {type: integer}
        spares: {type: integer, description: Boxes that have been started ahead and are ready.}
        gate_pid: {type: integer, nullable: true, description: Null while no gate is ready.}
        version: {type: string}
        principal: {type: string}
        boxes: {type: integer, description: Those that have not ended.}
        started_at: {type: string, format: date-time}
    ErrorDetail:
      type: object
      required: [code, message, remedy]
      properties:
        code: {type: string}
        message: {type: string}
        remedy: {type: string}
    Error:
      type: object
      required: [error]
      properties: {error: {$ref: "#/components/schemas/ErrorDetail"}}
