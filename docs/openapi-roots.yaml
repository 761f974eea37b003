components:
  schemas:
    Command:
      properties:
        argv: {minItems: 0, description: Only `entrypoint` permits an empty one.}
        entrypoint:
          type: boolean
          description: Only in a BoxRequest's `main`. Run the image's ENTRYPOINT, followed by `argv` or else by the image's CMD.
        user: {description: "A name, a uid or uid:gid. By default the image's USER, or uid 1000; any other needs a box with `root`."}
