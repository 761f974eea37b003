components:
  schemas:
    BoxRequest:
      properties:
        image: {type: string, default: host, description: "`host`, a snapshot, or an image by name or id."}
    Box:
      properties:
        image_id: {type: string, description: "The image beneath its files, unless that is `host`."}
