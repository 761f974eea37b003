/* setup.h: one mirror on its way into a tool's files. A value is written only if all its characters
 * are plain text in that file's syntax. The first fault stays, and a call that fails returns
 * harmless text, so the writers need not check. Private to this folder. */
#pragma once

#include "daemon/furnish/furnishing.h"
#include "wire/own_files.h"

#define ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define URL_CHARACTERS ALNUM "._-~+%/:@[]=!"
#define SETUP_HEADING OWN_BEGIN ", for a package preset.\n"

struct setup {
    const char *preset;
    const json_t *mirror;
    struct furnishing *out;
    struct buf text; /* of the next file */
    struct err *e;
    bool failed;
};

/* `member` is the name for an error. */
void setup_refuse(struct setup *s, const char *member);
const char *setup_checked(struct setup *s, const char *member, const char *text, size_t len,
                          const char *characters);
const char *setup_plain(struct setup *s, const char *member, const json_t *value,
                        const char *characters);
/* http or https, with no user. */
const char *setup_url(struct setup *s, const char *member, const json_t *value);
const char *setup_url_at(struct setup *s, const json_t *object, const char *member);
/* A member of the mirror, or NULL if it has none. */
json_t *setup_collection(struct setup *s, const char *member, json_type type);
/* Writes `prefix`, the member and a line end, if the object has that member. */
void setup_put_optional(struct setup *s, const char *prefix, const json_t *object,
                        const char *member, const char *characters);
void setup_add(struct setup *s, const char *path, struct slice content);
/* Makes a file of the text so far. A relative path is in the user's home and in root's. */
void setup_finish(struct setup *s, const char *path);

void set_up_apt(struct setup *s);
