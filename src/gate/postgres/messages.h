/* messages.h: the part of PostgreSQL's protocol that precedes a login, with no I/O. */
#pragma once

#include "base/buf.h"

enum {
    PG_MAX_MESSAGE = 10000, /* the server's own limit before a login */
    PG_NAME_SIZE = 64,

    PG_CANCEL_REQUEST = 80877102,
    PG_SSL_REQUEST,
    PG_GSS_REQUEST,

    PG_AUTH_OK = 0,
    PG_AUTH_CLEARTEXT = 3,
    PG_AUTH_MD5 = 5,
    PG_AUTH_SASL = 10,
    PG_AUTH_SASL_CONTINUE,
    PG_AUTH_SASL_FINAL,
};

struct pg_message {
    char type; /* 0 for a connection's opening messages, which have none */
    struct slice body;
};

/* How many more bytes the message that starts `in` needs: 0 with the message, or -1 if its length
 * cannot be right. Reading no more than that keeps bytes sent in clear out of the TLS that follows.
 */
int pg_missing(struct slice in, bool typed, struct pg_message *out);

struct pg_startup {
    char user[PG_NAME_SIZE], database[PG_NAME_SIZE];
    bool copies_every_database; /* physical replication, for which the one named means nothing */
};
/* Refuses a user or a database that is given twice, or that the server would cut short. */
bool pg_read_startup(struct slice body, struct pg_startup *out);

void pg_put(struct buf *out, char type, struct slice body);
/* A message whose body is one number. */
void pg_put_code(struct buf *out, char type, uint32_t code);
void pg_put_error(struct buf *out, const char *sqlstate, const char *message, const char *hint);
