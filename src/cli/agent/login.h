/* login.h: which of an agent's logins the caller has, and how it is kept outside the box. */
#pragma once

#include "cli/agent/endpoint.h"
#include "cli/agent/login_file.h"
#include "cli/new_box.h"

/* Start one zeroed. */
struct login {
    const json_t *spec; /* one of the row's `logins` */
    const char *secret;
    enum login_source { FROM_POLICY, FROM_VARIABLE, FROM_FILE, FROM_STORE } source;
    struct login_file file;
    struct endpoint endpoint;
    bool is_redirected; /* by the row's url_variable */
};

/* `profile` is the box's, resolved. Adds the login's rules, secret and variables to the plan. */
int login_add(struct conn *conn, const json_t *row, const json_t *profile, struct new_box *plan,
              struct login *out, struct err *e);
/* Says where the key comes from and where it goes. */
void login_announce(const struct login *login, const struct new_box *plan);
/* Gives the box the token that the login's file has now, if that is another. */
void login_follow(struct conn *conn, const char *box, struct login *login);
/* If its token has expired, says what to do. */
void login_note_expiry(const struct login *login, const json_t *row);
