paths:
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
                plain_http: {type: boolean, description: Use no TLS. Credentials then go only to a registry on loopback.}
                timeout: {$ref: "#/components/schemas/Duration"}
                credentials:
                  type: object
                  additionalProperties: false
                  description: For this pull alone; they are never stored.
                  properties:
                    username: {type: string}
                    password: {type: string}
                    identity_token: {type: string, description: An OAuth refresh token for the registry's token service.}
                    token: {type: string, description: A bearer token for the registry itself.}
                upstream: {$ref: "#/components/schemas/Upstream"}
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
                box: {type: string, description: How its files differ from the parent's becomes a layer.}
                parent: {type: string, default: host, description: The image that the box was made from.}
                config: {type: object, description: The whole of OCI's `config`.}
                created_by: {type: string, description: For the image's history.}
                step: {type: string, pattern: "^[A-Za-z0-9_.:-]{1,128}$", description: Its key in the build cache.}
                name: {type: string}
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
components:
  parameters:
    image: {name: name, in: path, required: true, description: "An image's name with its slashes percent-encoded, or at least 12 digits of its id.", schema: {type: string}}
  responses:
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
