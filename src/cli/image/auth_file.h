/* auth_file.h: Docker's config.json and the containers' auth.json, without I/O. No error quotes
 * their text. A login is the API's {username?, password?, identity_token?, token?}. */
#pragma once

#include "wire/image_name.h"
#include "json/json.h"

enum { AUTH_FILE_MAX = 4 * 1024 * 1024, AUTH_HELPER_SIZE = 64 };

/* What one file has for one name. The helper is asked first. */
struct auth_entry {
    char helper[AUTH_HELPER_SIZE]; /* what follows "docker-credential-", or empty */
    json_t *login;                 /* the caller's; or NULL */
};

int auth_file_find(struct slice text, const struct image_name *name, struct auth_entry *out,
                   struct err *e);
/* What a credential helper printed. *login stays NULL if that is empty. */
int auth_helper_read(struct slice text, json_t **login, struct err *e);
