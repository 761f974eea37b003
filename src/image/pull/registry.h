/* registry.h: one repository of a registry, and the login to it. Credentials go only to the
 * registry and to the token service that it names, only when it asks, and never where they could be
 * overheard. */
#pragma once

#include "image/pull/fetch.h"
#include "wire/image_name.h"

#define AUTO_REGISTRY __attribute__((cleanup(registry_close)))

struct registry {
    struct client client;
    struct image_name name;
    struct origin origin;
    const json_t *credentials; /* or NULL */
    bool withheld;             /* there are some, but the way there is open to others */
    char *authorization;
    unsigned logins;
};

/* A fetch that logs in when it is asked to, and again when its token has expired. */
struct errand {
    struct fetch fetch;
    unsigned login; /* which of the registry's it was last sent with */
    int refusals;
    uint64_t refused_at; /* the blob's size by then */
};

/* Takes IMAGE_PULL's request, which must outlive it. */
int registry_open(struct registry *r, const json_t *request, struct err *e);
void registry_close(struct registry *r);

/* `kind` is "manifests" or "blobs". The caller adds `what`, and where the body goes. */
void registry_prepare(struct registry *r, struct errand *errand, const char *kind,
                      const char *reference);
/* As fetch_step(), but it answers challenges. */
enum fetch_status registry_step(struct registry *r, struct errand *errand, struct err *e);
/* Appends the manifest or index with this tag or digest. *claimed is the digest that the registry
 * gives for it, or has no digits. */
int registry_get_manifest(struct registry *r, const char *reference, struct buf *out,
                          struct digest *claimed, struct err *e);
