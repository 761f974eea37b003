/* login_file.h: the key or token in an agent's own file on the host. It is only ever read: using
 * the refresh token would replace it, and so log the user's own agent out. No error quotes the
 * file.
 */
#pragma once

#include "json/json.h"

/* Start one zeroed. */
struct login_file {
    char *path;
    json_t *value;      /* a string; NULL if there is no such file, or no such member */
    int64_t expires_ms; /* 0 if that is not known */
    json_t *env;        /* the box's variables that come from it */
};

#define AUTO_LOGIN_FILE __attribute__((cleanup(login_file_free)))

/* `spec` is the `file` of a row's login, or NULL. */
int login_file_read(const json_t *spec, struct login_file *out, struct err *e);
void login_file_free(struct login_file *file);
