/* obtain.h: bringing an image to this machine. Each call that returns JSON returns a new reference,
 * or NULL with e set. */
#pragma once

#include "cli/args.h"
#include "cli/conn.h"

struct image_wish {
    const char *name;
    const struct args *args; /* for --ca, --plain-http and --quiet; may be NULL */
    bool quiet;              /* show no progress; that a pull starts is said all the same */
    bool any_name;           /* also pull a bare word, which could be a mistyped name */
};

/* For an image that the daemon lacks: pulls it, or builds the shipped one, after saying so. */
int image_obtain(struct conn *conn, const struct image_wish *wish, struct err *e);
/* The API's Image, which is obtained if it is not here. */
json_t *image_ensure(struct conn *conn, const struct image_wish *wish, struct err *e);
/* Asks the registry even if the name is here. Returns {image, changed}. */
json_t *image_pull(struct conn *conn, const struct image_wish *wish, struct err *e);
/* For the caller to free. The suffix begins with '/', or is empty. */
struct buf image_url(const char *name, const char *suffix);
