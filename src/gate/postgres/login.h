/* login.h: answering a PostgreSQL server's requests for a password, with no I/O. */
#pragma once

#include "gate/postgres/scram.h"

struct login {
    const char *user;
    bool encrypted; /* by verified TLS; without it only SCRAM will do, which sends no password */
    struct scram scram;
};

enum login_status { LOGIN_GOES_ON, LOGIN_DONE, LOGIN_REFUSED };

/* For the body of an Authentication message, appends what the server is to be sent. With
 * LOGIN_REFUSED, *why says what the server did. */
enum login_status login_answer(struct login *login, struct slice request, const char *password,
                               struct buf *out, const char **why);
