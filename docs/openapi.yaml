openapi: 3.0.3
info:
  title: hutch native API
  version: "1"
  license: {name: Apache-2.0}
  description: |
    HTTP/1.1 on the Unix socket `$HUTCH_HOME/hutch.sock`, which only its owner can use.

    Limits: a request head is at most 32 KiB and 100 headers, and a JSON body at most 1 MiB; both
    must arrive within 10 seconds of their first byte. A command's arguments and environment are at
    most 256 KiB together. File, tree and stdin bodies are streamed, and may be chunked. Unknown or
    repeated keys and unknown query parameters are refused. A null member counts as absent.

    Every response has a `Hutch-Version` header. A client that sends one is refused with
    `version_mismatch` by a daemon of another version, except under `/v1/daemon`.

    A streamed response that fails after its head has been sent ends with an error record where its
    format has one, and otherwise without its last chunk.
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
  /v1/boxes:
    post:
      operationId: createBox
      parameters:
        - name: Idempotency-Key
          in: header
          description: |
            Repeating a request with its key gives the same box, for as long as that box is on
            record. The same key with another body (grant handles apart) is a `conflict`.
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
  /v1/boxes/{id}/end:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: endBox
      summary: End the box, keeping its result and its /out for 7 days
      responses:
        "200": {$ref: "#/components/responses/Box"}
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
      summary: Set the deadline to ttl from now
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
                tree: {type: boolean, description: "To all that it started, rather than to its process group."}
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
      parameters: [$ref: "#/components/parameters/mode"]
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
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/files/list:
    parameters: *file-parameters
    get:
      operationId: listDirectory
      parameters: [$ref: "#/components/parameters/limit", $ref: "#/components/parameters/after"]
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
      parameters: [$ref: "#/components/parameters/recursive"]
      responses:
        "200":
          description: One line for each change. `overflowed` means that some were missed.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  change: {type: string, enum: [created, modified, removed, overflowed]}
                  name: {$ref: "#/components/schemas/Text"}
                  error: {$ref: "#/components/schemas/ErrorDetail"}
        default: {$ref: "#/components/responses/Error"}
  /v1/events:
    get:
      operationId: listEvents
      summary: Events, oldest first; they are kept for 30 days
      parameters:
        - {name: box, in: query, description: "An id or a name, also of a box that has been deleted.", schema: {type: string}}
        - {name: session, in: query, schema: {type: string}}
        - {name: workflow, in: query, schema: {type: string}}
        - {name: follow, in: query, description: "Stream them as lines. With `box`, the stream ends after `box.ended`.", schema: {type: boolean}}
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
  parameters:
    id: {name: id, in: path, required: true, description: "A box's id, or the name of the newest box that has it.", schema: {type: string}}
    process: {name: process, in: path, required: true, schema: {type: integer, minimum: 1}}
    path: {name: path, in: query, required: true, description: "Any bytes but NUL, at most 4095; relative to /workspace unless absolute.", schema: {type: string, minLength: 1}}
    user: {name: user, in: query, description: Whose rights the call has; others than `user` need a box with `root`., schema: {type: string}}
    mode: {name: mode, in: query, description: Permission bits in octal., schema: {type: string, pattern: "^0?[0-7]{3}$"}}
    recursive: {name: recursive, in: query, schema: {type: boolean}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    after: {name: after, in: query, description: The previous page's `next`., schema: {type: string}}
    encoding: {name: encoding, in: query, description: "`utf-8` puts U+FFFD for invalid bytes; `base64` is exact.", schema: {type: string, enum: [utf-8, base64], default: utf-8}}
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
    Entry: {description: The file., content: {application/json: {schema: {$ref: "#/components/schemas/Entry"}}}}
    Tar: {description: "A tar archive, which a box wrote: unpack it with care.", content: {application/x-tar: {schema: {type: string, format: binary}}}}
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
    Env: {type: object, additionalProperties: {$ref: "#/components/schemas/Text"}}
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
        argv: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Text"}}
        command: {$ref: "#/components/schemas/Text"}
        shell:
          type: string
          pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"
          description: Run `command` in the persistent shell of this name, which keeps its directory, variables and functions.
        user: {type: string, description: "A name, a uid or uid:gid; others than `user` need a box with `root`."}
        cwd: {$ref: "#/components/schemas/Text"}
        env: {$ref: "#/components/schemas/Env"}
        timeout: {$ref: "#/components/schemas/Duration"}
        stdin:
          description: |
            For `exec`, the whole input (which may hold NUL). For a process, true keeps stdin open
            for the stdin route. By default it is closed.
          oneOf: [{type: boolean}, {$ref: "#/components/schemas/Text"}]
        tty: {$ref: "#/components/schemas/Terminal"}
        lossless: {type: boolean, description: "Rather than drop output, wait up to 30 seconds for a reader to come or to come back."}
    Mount:
      type: object
      additionalProperties: false
      required: [grant, target]
      properties:
        grant: {type: string, description: "A handle from the launcher's socket (docs/architecture.md): the API takes no host path."}
        target: {$ref: "#/components/schemas/Text"}
        source: {type: string, description: For the record only.}
        live: {type: boolean, description: "The host's own mount, as with `--mount`; otherwise an overlay or a copy, as with `--in`."}
        writable: {type: boolean}
    BoxRequest:
      type: object
      additionalProperties: false
      properties:
        image: {type: string, default: host}
        isolation: {type: string, default: container, description: "`container` or `strongest`."}
        profile: {type: string, default: default}
        name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$", description: Unique among running boxes.}
        session: {type: string, minLength: 1, maxLength: 255, description: By default the box's id.}
        workflow: {type: string, minLength: 1, maxLength: 255, default: default}
        labels: {type: object, maxProperties: 64, additionalProperties: {type: string, maxLength: 1024}}
        env: {$ref: "#/components/schemas/Env"}
        root: {type: boolean}
        limits:
          type: object
          additionalProperties: false
          description: A limit that is given and cannot be enforced refuses the box.
          properties:
            cpus: {type: number, minimum: 0.01, maximum: 1024, default: 2}
            memory: {$ref: "#/components/schemas/Size"}
            disk: {$ref: "#/components/schemas/Size"}
            disk_in_memory: {type: boolean, description: "The disk then counts as memory, and is half of it by default."}
            pids: {type: integer, minimum: 4, maximum: 1000000, default: 1024}
            ttl: {$ref: "#/components/schemas/Duration"}
        mounts: {type: array, maxItems: 64, items: {$ref: "#/components/schemas/Mount"}}
        main: {$ref: "#/components/schemas/Command"}
        end_with_main: {type: boolean, description: End the box when its main process (process 1) ends.}
        keep_out: {type: boolean, description: Keep what is in /out when the box ends.}
        ephemeral: {type: boolean, description: End the box when this connection closes.}
    Box:
      type: object
      required: [id, name, state, image, isolation, session, workflow, principal, labels, root, limits, mounts,
                 enforced, warnings, usage, ephemeral, end_with_main, main, out, created_at, expires_at, ended_at, reason, detail]
      properties:
        id: {type: string}
        name: {type: string, nullable: true}
        state: {type: string, enum: [starting, running, ending, ended]}
        image: {type: string}
        isolation: {type: string}
        session: {type: string}
        workflow: {type: string}
        principal: {type: string}
        labels: {type: object, additionalProperties: {type: string}}
        root: {type: boolean}
        limits:
          type: object
          properties:
            cpus: {type: number}
            memory: {type: integer}
            disk: {type: integer}
            disk_in_memory: {type: boolean}
            pids: {type: integer}
            ttl: {type: number}
        mounts:
          type: array
          items:
            type: object
            properties:
              source: {type: string}
              target: {$ref: "#/components/schemas/Text"}
              live: {type: boolean}
              writable: {type: boolean}
        enforced:
          type: object
          description: What the enforcing code reports; empty while the box starts.
          properties:
            rootless: {type: boolean}
            cpus: {type: string, enum: [cgroup, affinity]}
            memory: {type: string, enum: [cgroup, per-process]}
            pids: {type: string, enum: [cgroup, rlimit]}
            disk: {type: string, enum: [quota, polled]}
            storage: {type: string, enum: [pool, image, directory, memory]}
            usr: {type: string, enum: [overlay, read-only]}
            network: {type: string, enum: [loopback]}
            seccomp: {type: string, enum: [allow-list]}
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
        ephemeral: {type: boolean}
        end_with_main: {type: boolean}
        main: {type: integer, nullable: true, description: The main process.}
        out: {type: string, enum: [none, pending, ready, collected, lost], description: "`none` also when /out was empty."}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time, nullable: true}
        reason: {type: string, nullable: true, description: "A Reason, once it is ending."}
        detail: {type: string, nullable: true, description: Why it failed or why /out was lost.}
    Process:
      type: object
      required: [id, box, command, state, pid, tty, stdin, started_at, result]
      properties:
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
        shell_restarted: {type: boolean, description: The persistent shell lost this command's changes.}
        denied: {type: array, items: {type: object}}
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
            `out.collected`; `limit.hit` (limit: `memory`, `pids`, `disk` or `ttl`; value).
        source: {type: string, enum: [host, guest]}
        box: {type: string}
        session: {type: string}
        workflow: {type: string}
        principal: {type: string}
        data: {type: object}
    Daemon:
      type: object
      required: [pid, launcher_pid, version, principal, boxes, started_at]
      properties:
        pid: {type: integer}
        launcher_pid: {type: integer}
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
