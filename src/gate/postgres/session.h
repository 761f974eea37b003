/* session.h: one PostgreSQL connection until it is logged in. The box's side comes first, and says
 * who it is; the gate then logs in upstream, and the rest is relayed. */
#pragma once

#include "gate/conn.h"
#include "gate/postgres/login.h"
#include "gate/postgres/messages.h"

enum pg_phase {
    PG_OPENING,
    PG_SECURING_BOX,
    PG_AWAITING_PASSWORD,
    PG_DIALLING,
    PG_AWAITING_TLS_ANSWER,
    PG_SECURING_SERVER,
    PG_LOGGING_IN,
    /* These three end once what is queued has been sent. */
    PG_RELAYING,
    PG_OVER,
    PG_BROKEN,
};

struct pg_session {
    struct conn *conn;
    enum pg_phase phase;
    int64_t deadline;
    struct buf in, to_box, to_server;
    bool box_uses_tls, cancelling;
    struct buf opening; /* the start-up or cancel message, for the server */
    struct pg_startup who;
    char *secret;       /* its name */
    char *own_password; /* the box's, where foreign credentials are allowed */
    struct login login;
};

/* Each does one thing for the current phase, and returns false if it has to wait. */
bool pg_box_step(struct pg_session *s);
bool pg_server_step(struct pg_session *s);

/* Reads one message, which stays in s->in until the next call. False also if the session broke. */
bool pg_receive(struct pg_session *s, struct flow *flow, bool typed, struct pg_message *out);
/* These tell the box why, as a server would, and end the session. They return true. */
bool pg_deny(struct pg_session *s, struct denial denial);
bool pg_fail(struct pg_session *s, const struct dial_failure *failure);
