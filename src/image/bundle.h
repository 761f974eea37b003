/* bundle.h: an OCI or Docker archive, as a plain tar file whose members can be read in any order.
 */
#pragma once

#include "image/blob.h"
#include "image/image.h"
#include "image/members.h"

struct bundle {
    const struct store *store;
    int fd;
    json_t *members; /* by name: [offset, size], or for a link the name that it leads to */
};

enum { BUNDLE_MAX_MEMBERS = 16384 };
enum bundle_kind { BUNDLE_NONE, BUNDLE_OCI, BUNDLE_DOCKER };

/* Fills b->members, and returns an enum bundle_kind or -1. It stops early in what is plainly a root
 * file system. */
int bundle_survey(struct bundle *b, struct members *m, struct err *e);
/* Copies its image into the store. *name is the name that it has there, or stays NULL. */
int bundle_load(const struct bundle *b, enum bundle_kind kind, struct image *out, char **name,
                struct err *e);
/* Replaces the contents of `out` by a member's, if they fit. */
int bundle_read(const struct bundle *b, const char *name, struct buf *out, struct err *e);
/* `folder` ends in a slash. */
bool bundle_has_beneath(const struct bundle *b, const char *folder);
/* Writes all that is left of `in`. */
int bundle_pour(struct inflow *in, struct blob_writer *w, struct err *e);
/* OCI's media type for a layer that bundle_pour() has written from an inflow that `keeps_usual`. */
const char *bundle_layer_type(const struct inflow *in);
