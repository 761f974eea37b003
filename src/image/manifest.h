/* manifest.h: strict readers of an image's documents, in OCI's form and Docker's. No I/O. The bytes
 * are hostile, and every failure is ERR_BAD_IMAGE. */
#pragma once

#include "image/digest.h"
#include "json/json.h"

#define MEDIA_OCI_INDEX "application/vnd.oci.image.index.v1+json"
#define MEDIA_OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"
#define MEDIA_OCI_CONFIG "application/vnd.oci.image.config.v1+json"
#define MEDIA_OCI_LAYER "application/vnd.oci.image.layer.v1.tar"
#define MEDIA_DOCKER_INDEX "application/vnd.docker.distribution.manifest.list.v2+json"
#define MEDIA_DOCKER_MANIFEST "application/vnd.docker.distribution.manifest.v2+json"
#define MEDIA_DOCKER_CONFIG "application/vnd.docker.container.image.v1+json"
/* A manifest's annotation, and a configuration's member, since Docker's archives keep only that. */
#define ON_HOST_KEY "hutch.base"
#define ON_HOST_VALUE "host"

enum {
    MANIFEST_MAX_SIZE = 4 * 1024 * 1024, /* of an index or a configuration too */
    MANIFEST_MAX_LAYERS = 256,
    MANIFEST_MAX_INDEXES = 4, /* one within another */
    CONFIG_MAX_SETTINGS = 256 * 1024,
};

extern const char MANIFEST_ARCHITECTURE[]; /* this machine's, as OCI spells it */

struct descriptor {
    struct digest digest;
    uint64_t size;
    const char *media_type; /* of a layer: OCI's name for it, a constant */
};

struct manifest {
    bool is_docker; /* it has Docker's media types */
    struct descriptor config;
    size_t layer_count;
    struct descriptor layers[MANIFEST_MAX_LAYERS];
};

/* Reads an image's manifest and returns 0; or reads an index and returns 1, with the entry for this
 * machine in *next. */
int manifest_examine(struct slice text, struct manifest *out, struct descriptor *next,
                     struct err *e);

struct config {
    json_t *document;
    json_t *settings; /* IMAGE's `config` */
    bool on_host;
    struct digest diff_ids[MANIFEST_MAX_LAYERS];
};

#define AUTO_CONFIG __attribute__((cleanup(config_free)))

/* Refuses one for another system, or for another number of layers. */
int config_parse(struct slice text, size_t layer_count, struct config *out, struct err *e);
/* The members of OCI's `config` object that IMAGE has, checked. Accepts NULL. */
json_t *config_settings(const json_t *given, struct err *e);
void config_free(struct config *config);

/* A JSON object; `what` names it for the error. */
json_t *document_parse(struct slice text, const char *what, struct err *e);
