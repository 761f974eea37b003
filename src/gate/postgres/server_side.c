/* The gate as a client to the real server: TLS, then the login. */
#include "base/clock.h"
#include "gate/http/tls.h"
#include "gate/postgres/session.h"

#include <string.h>

static bool dial(struct pg_session *s)
{
    struct dial_failure failure = {0};
    int outcome = conn_dial(s->conn, false, &failure);
    if (outcome <= 0)
        return outcome < 0 && pg_fail(s, &failure);
    pg_put_code(&s->to_server, 0, PG_SSL_REQUEST);
    s->phase = PG_AWAITING_TLS_ANSWER;
    return true;
}

static bool send_opening(struct pg_session *s, bool encrypted)
{
    buf_append(&s->to_server, s->opening.data, s->opening.len);
    s->login = (struct login){.user = s->who.user, .encrypted = encrypted};
    /* A client takes the server's close as the sign that its cancel has been dealt with. */
    s->phase = s->cancelling ? PG_RELAYING : PG_LOGGING_IN;
    return true;
}

static bool stays_on_this_machine(const struct route_grant *route)
{
    return route->kind == ROUTE_ADDRESS && address_classify(&route->address) == ADDRESS_LOOPBACK;
}

static bool hear_tls_answer(struct pg_session *s)
{
    struct flow *outer = s->conn->outer;
    uint8_t answer = 0;
    if (outer->ops->read(outer, &answer, 1) == FLOW_WAIT)
        return false;
    if (answer == 'S') {
        tls_wrap_outer(s->conn, slice_str(""));
        s->phase = PG_SECURING_SERVER;
        return true;
    }
    if (answer != 'N')
        return pg_fail(s, &(struct dial_failure){.cause = "the server is not PostgreSQL"});
    if (s->secret && !stays_on_this_machine(&s->conn->route))
        return pg_deny(s, conn_denial(s->conn, DENIAL_SECRET,
                                      "the server has no TLS, and is not on this machine"));
    return send_opening(s, false);
}

static bool secure_server(struct pg_session *s)
{
    struct dial_failure failure = {0};
    int outcome = tls_handshake(s->conn->outer, &failure);
    return outcome != 0 && (outcome < 0 ? pg_fail(s, &failure) : send_opening(s, true));
}

/* Looked up for each message, since a secret can be replaced or expire in between. */
static const char *password_now(const struct pg_session *s)
{
    if (!s->secret)
        return s->own_password;
    const json_t *secret = json_object_get(s->conn->box->secrets, s->secret);
    int64_t expires_at = json_integer_at(secret, "expires_at");
    return expires_at && expires_at <= clock_wall_ms() ? NULL : json_text_at(secret, "value", NULL);
}

static void report_login(const struct pg_session *s)
{
    const struct conn *conn = s->conn;
    box_report(conn->box, "network.login",
               json_pack("{s:s,s:i,s:o,s:o,s:s?}", "host", conn->host.text, "port", conn->port,
                         "user", json_lossy(slice_str(s->who.user)), "database",
                         json_lossy(slice_str(s->who.database)), "secret", s->secret));
}

static bool hear_server(struct pg_session *s)
{
    struct pg_message m;
    if (!pg_receive(s, s->conn->outer, true, &m))
        return false;
    const char *password = password_now(s), *why = NULL;
    if (!password)
        return pg_deny(s, conn_denial(s->conn, DENIAL_SECRET, "%s has expired", s->secret));
    if (m.type != 'R') {
        /* An error, a notice, or the protocol versions that the server has. */
        if (s->secret && memmem(m.body.ptr, m.body.len, password, strlen(password)))
            return pg_fail(s, &(struct dial_failure){.cause = "the server refused the login, in "
                                                              "words that hold the password"});
        pg_put(&s->to_box, m.type, m.body);
        s->phase = m.type == 'E' ? PG_OVER : PG_LOGGING_IN;
        return true;
    }
    enum login_status status = login_answer(&s->login, m.body, password, &s->to_server, &why);
    if (status == LOGIN_REFUSED)
        return pg_deny(s, conn_denial(s->conn, DENIAL_SECRET, "%s", why));
    if (status == LOGIN_DONE) {
        report_login(s);
        pg_put_code(&s->to_box, 'R', PG_AUTH_OK);
        s->phase = PG_RELAYING;
    }
    return true;
}

bool pg_server_step(struct pg_session *s)
{
    switch (s->phase) {
    case PG_DIALLING:
        return dial(s);
    case PG_AWAITING_TLS_ANSWER:
        return hear_tls_answer(s);
    case PG_SECURING_SERVER:
        return secure_server(s);
    default:
        return hear_server(s);
    }
}
