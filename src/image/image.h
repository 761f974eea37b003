/* image.h: an image whose documents are in the store. */
#pragma once

#include "image/manifest.h"
#include "image/store.h"

/* Start one zeroed. */
struct image {
    struct digest id;
    struct manifest manifest;
    struct config config;
};

#define AUTO_IMAGE __attribute__((cleanup(image_free)))

/* id is a request's member: "sha256:HEX". */
int image_load(const struct store *store, const json_t *id, struct image *out, struct err *e);
/* Stores a configuration and a manifest for these layers, and loads the image that they make. */
int image_compose(const struct store *store, struct slice config, const struct manifest *layers,
                  struct image *out, struct err *e);
/* Reads the configuration that out->manifest names. */
int image_load_config(const struct store *store, struct image *out, struct err *e);
void image_free(struct image *image);

/* The name of the tree that holds the first layer_count layers. */
struct digest image_tree(const struct image *image, size_t layer_count, enum image_ids ids);
/* Makes its tree, unless that is there, and returns its IMAGE. */
json_t *image_unpack(const struct store *store, const struct image *image, struct err *e);

json_t *descriptor_json(const struct descriptor *d, const char *media_type);
/* An OCI manifest. */
void manifest_compose(struct buf *out, const struct manifest *manifest, bool on_host);
/* An OCI configuration for this machine, made now, with no settings and no layers. */
json_t *config_new(void);
