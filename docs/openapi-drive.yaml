paths:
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
components:
  parameters:
    if_version: {name: if_version, in: query, schema: {type: integer, minimum: 0}, description: "409 unless this is the latest version; 0 stands for no such file."}
  schemas:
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
