/* git_config.h: the git settings that a box gets. They are chosen from a list, so credentials,
 * helpers and whatever else names the host stay behind. A `listing` is what `git config -z --list`
 * prints. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

/* Start one zeroed. */
struct git_user {
    char *name, *email;
    char *rules; /* the text of their own ignore file */
};

/* git_dir may be NULL. What cannot be found has a default. */
void git_user_read(const char *git_dir, struct git_user *out);
void git_user_free(struct git_user *user);

/* The last value of a key in lower case, or "" if it has none. Borrows from the listing. */
const char *git_config_get(struct slice listing, const char *key);
/* Appends a configuration file. With `fresh`, nothing but the format is taken over. */
void git_config_for_box(struct slice listing, bool fresh, const struct git_user *user,
                        struct buf *out);
