paths:
  /v1/boxes/{id}/snapshot:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: takeSnapshot
      summary: Keep the box's files as they are now. It is frozen meanwhile, and may be paused or have failed.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$", description: "Not an image's or another snapshot's; by default `snap-` and its id."}
                files_only: {type: boolean, description: Leave processes out even in a tier that can keep them.}
      responses:
        "201": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/fork:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: forkBox
      summary: Make boxes with this one's files. All are made, or none; hanging up first makes none.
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
      summary: Replace the box's files with a snapshot's. Its commands end as `stopped`; its grants and its spend stay.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [snapshot], properties: {snapshot: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/Box"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boxes/{id}/pause:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: pauseBox
      summary: Stop its processes. New calls that need them are refused with `conflict`; those under way wait.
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
      requestBody: {required: true, content: {application/x-tar: {schema: {type: string, format: binary}}}}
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
      responses:
        "200": {$ref: "#/components/responses/Tar"}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    snapshot: {name: name, in: path, required: true, schema: {type: string}, description: A snapshot's name or id.}
  responses:
    Snapshot: {description: The snapshot., content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}}
  schemas:
    BoxRequest:
      properties:
        image: {type: string, default: host, description: "`host`, a snapshot, or an image by name or id."}
        persistent: {type: boolean, description: "No ttl unless one is given; it is started again on its files after a reboot, or if its guest dies."}
        idle: {$ref: "#/components/schemas/Duration"}
        as_built: {type: boolean, description: "For a step of a build: add no account to the image, and change no owner."}
    Box:
      properties:
        state:
          type: string
          enum: [starting, running, paused, restarting, failed, ending, ended]
          description: "`failed` is a persistent box that could not be started again: its files are kept, and `detail` says why."
        paused_by: {type: string, nullable: true, description: "`request`, or `idle`, from which any call wakes it."}
        image_id: {type: string, description: "The image beneath its files, unless that is `host`."}
        parent: {type: string, nullable: true, description: The box that it was forked from.}
        family: {type: string, description: "The first box of its line, which all its forks share byte caps with."}
        persistent: {type: boolean}
        idle: {type: number, nullable: true, description: Seconds without a call or a command after which it is paused.}
        as_built: {type: boolean}
        limits:
          properties:
            ttl: {type: number, nullable: true}
        expires_at: {type: string, format: date-time, nullable: true}
    ForkRequest:
      type: object
      additionalProperties: false
      description: What is left out is as the parent has it. Anything wider than the parent is `forbidden`.
      properties:
        count: {type: integer, minimum: 1, maximum: 256, default: 1}
        files_only: {type: boolean}
        name: {type: string, description: "With a count above 1, the forks are NAME-1, NAME-2 and so on."}
        labels: {type: object, additionalProperties: {type: string}, description: Added to the parent's.}
        env: {$ref: "#/components/schemas/Env"}
        limits: {$ref: "#/components/schemas/BoxRequest/properties/limits"}
        allow: {$ref: "#/components/schemas/Rules"}
        secrets: {type: array, items: {type: string}, description: "Those that it keeps, each `NAME` or `NAME@HOST[:PORT]`."}
        root: {type: boolean}
        persistent: {type: boolean, default: false}
        idle: {$ref: "#/components/schemas/Duration"}
        keep_out: {type: boolean, default: false}
    Fork:
      type: object
      required: [parent, processes, boxes]
      properties:
        parent: {type: string}
        processes: {type: boolean, description: Whether the forks have the parent's processes as well as its files.}
        boxes: {type: array, items: {$ref: "#/components/schemas/Box"}}
    Snapshot:
      type: object
      required: [id, name, box, image, image_id, on_host, storage, size, processes, created_at]
      properties:
        id: {type: string}
        name: {type: string}
        box: {type: string, nullable: true, description: Null if it was imported.}
        image: {type: string, nullable: true, description: What that box was made from.}
        image_id: {type: string, nullable: true}
        on_host: {type: boolean, description: "It holds only changes to the `host` image."}
        storage: {type: string, nullable: true}
        size: {type: integer, nullable: true, description: "Of the files that the box had changed, or of the imported image."}
        processes: {type: boolean}
        created_at: {type: string, format: date-time}
