/* logins.h: how the owner's browser gets into the dashboard. A link's code is good once, for a
 * login, which acts as the owner. Both are stored, listed, expired and revoked as keys are. */
#pragma once

#include "daemon/core/access/keys.h"

#define LOGIN_ANY_USER ((uid_t)-1)

/* Returns the API's Key, whose `key` is the code. Only that user of this machine can redeem it. */
json_t *login_offer(uid_t user, struct err *e);
/* Likewise, with the login's token. `user` is LOGIN_ANY_USER if it is not known. */
json_t *login_redeem(struct slice code, uid_t user, struct err *e);
/* Lends the login that has this token; NULL if none is in force. */
struct key *login_find(struct slice token);
