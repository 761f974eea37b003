paths:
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
      summary: Upload a project's files. They wait two minutes for one box, and do not outlive the daemon.
      requestBody: {required: true, content: {application/x-tar: {schema: {type: string, format: binary}}}}
      responses:
        "204": {description: They are waiting.}
        default: {$ref: "#/components/responses/Error"}
  /v1/baselines/{baseline}/manifest:
    parameters: [{$ref: "#/components/parameters/baseline"}]
    put:
      operationId: uploadBaselineManifest
      summary: After the tree, upload what the guest is to compare it with (`src/tree/project/manifest.c`), at most 128 MiB.
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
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
                  next: {type: [string, "null"]}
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
                files: {type: integer, minimum: 0, default: 0}
                commits: {type: boolean, default: false}
      responses:
        "204": {description: It is noted.}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    baseline: {name: baseline, in: path, required: true, schema: {type: string, pattern: "^[0-9a-f]{32}$"}, description: The client chooses it at random.}
    projectBox: {name: box, in: path, required: true, schema: {type: string}, description: "A box's id or name, also after the box has been removed."}
  schemas:
    BoxRequest:
      properties:
        project: {type: string, description: "An uploaded baseline, whose tree replaces the contents of /workspace before any command starts."}
    Box:
      properties:
        project: {type: string, description: "Its baseline, if it has a project. Forks and boxes from its snapshots have the same."}
    Project:
      type: object
      required: [box, name, baseline, state, files, commits, detail, ended_at, expires_at]
      properties:
        box: {type: string}
        name: {type: [string, "null"]}
        baseline: {type: string}
        state: {enum: [live, kept, lost]}
        files: {type: [integer, "null"], description: "Once they are kept: how many differ, by the guest's word."}
        commits: {type: [boolean, "null"]}
        detail: {type: [string, "null"], description: Why they were lost.}
        ended_at: {type: [string, "null"], format: date-time}
        expires_at: {type: [string, "null"], format: date-time}
