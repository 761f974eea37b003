/* image_name.h: the one parser of images' names, [REGISTRY/]PATH[:TAG][@DIGEST] by Docker's rules.
 * All that it returns is plain ASCII, and safe in a URL, a header and a terminal. */
#pragma once

#include "wire/host.h"

#define IMAGE_HOST "host"
/* The shipped images. */
#define IMAGE_BASE "base"
#define IMAGE_INTERPRETER "code-interpreter"
#define IMAGE_BROWSER "browser"
#define IMAGE_DESKTOP "desktop"
#define IMAGE_DIGEST_PREFIX "sha256:"

enum {
    IMAGE_PATH_MAX = 255,
    IMAGE_TAG_MAX = 128,
    IMAGE_DIGEST_SIZE = sizeof IMAGE_DIGEST_PREFIX + 64,
    IMAGE_SHORT_ID = 12, /* the fewest digits that stand for an id */
};

struct image_name {
    /* The shortest spelling with a tag or a digest: two names are the same if this is. */
    char text[sizeof(struct host_text) + IMAGE_PATH_MAX + IMAGE_TAG_MAX + 3];
    struct host_name host; /* where its registry answers */
    uint16_t port;         /* or 0 */
    char repository[IMAGE_PATH_MAX + 1];
    char tag[IMAGE_TAG_MAX + 1];    /* empty if there is a digest */
    char digest[IMAGE_DIGEST_SIZE]; /* or empty */
    bool bare;                      /* it was one word, with no slash, tag or digest */
    bool shipped;                   /* `agent` is another word for IMAGE_BASE */
};

/* Refuses `host`, and what could be taken for an id, with ERR_INVALID. */
int image_name_parse(const char *text, struct image_name *out, struct err *e);
/* "sha256:" and 64 lowercase hexadecimal digits. */
bool image_digest_is_valid(const char *text);
/* The digits, if text is an id or the start of one, with or without its prefix; otherwise NULL. */
const char *image_id_digits(const char *text);
/* Whether HOST[:PORT], as a credentials file spells it, is this name's registry. */
bool image_registry_is(const struct image_name *name, struct slice registry);
/* What `docker login` calls this name's registry. */
struct host_text image_registry_login(const struct image_name *name);
