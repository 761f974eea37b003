/* The gate as a server to the box: learning who it wants to be, and choosing the secret for that.
 */
#include "base/mem.h"
#include "gate/http/tls.h"
#include "gate/inspect/credentials.h"
#include "gate/postgres/session.h"

#include <string.h>

static bool use_secret(struct pg_session *s, const struct secret_binding *binding)
{
    s->secret = mem_strdup(binding->name);
    s->phase = PG_DIALLING;
    return true;
}

static bool is_declared_for(const struct secret_binding *binding, const struct pg_startup *who)
{
    if (binding->position != SECRET_POSTGRES || strcmp(binding->key, who->user) != 0)
        return false;
    return !binding->database ||
           (strcmp(binding->database, who->database) == 0 && !who->copies_every_database);
}

static bool choose_login(struct pg_session *s)
{
    struct bound b;
    bound_find(s->conn, &b);
    bool takes_password = bound_allows_foreign(&b);
    for (size_t i = 0; i < b.count; i++) {
        if (is_declared_for(b.bindings[i], &s->who))
            return use_secret(s, b.bindings[i]);
        takes_password |= b.bindings[i]->position == SECRET_SWAPPED;
    }
    if (!takes_password && s->who.copies_every_database)
        return pg_deny(s, conn_denial(s->conn, DENIAL_CREDENTIAL,
                                      "physical replication needs a secret that is declared for "
                                      "the user %s and for no one database",
                                      s->who.user));
    if (!takes_password)
        return pg_deny(s, conn_denial(s->conn, DENIAL_CREDENTIAL,
                                      "no secret is declared for the user %s and the database %s",
                                      s->who.user, s->who.database));
    pg_put_code(&s->to_box, 'R', PG_AUTH_CLEARTEXT);
    s->phase = PG_AWAITING_PASSWORD;
    return true;
}

static bool hear_opening(struct pg_session *s)
{
    struct pg_message m;
    if (!pg_receive(s, s->conn->inner, false, &m))
        return false;
    struct slice rest = m.body;
    uint64_t code = 0;
    slice_take_uint(&rest, 4, &code);
    if (!s->box_uses_tls && rest.len == 0 && (code == PG_SSL_REQUEST || code == PG_GSS_REQUEST)) {
        buf_append(&s->to_box, code == PG_SSL_REQUEST ? "S" : "N", 1);
        s->phase = code == PG_SSL_REQUEST ? PG_SECURING_BOX : PG_OPENING;
        return true;
    }
    pg_put(&s->opening, 0, m.body);
    s->cancelling = code == PG_CANCEL_REQUEST;
    if (s->cancelling) {
        s->phase = PG_DIALLING;
        return true;
    }
    if (!pg_read_startup(m.body, &s->who))
        return pg_deny(s, conn_denial(s->conn, DENIAL_AMBIGUOUS,
                                      "a start-up message must name one user and at most one "
                                      "database, each of at most 63 bytes"));
    return choose_login(s);
}

static bool secure_box(struct pg_session *s)
{
    if (!s->box_uses_tls)
        tls_wrap_inner(s->conn);
    s->box_uses_tls = true;
    struct dial_failure failure = {0};
    int outcome = tls_handshake(s->conn->inner, &failure);
    if (outcome < 0 && failure.denied)
        conn_deny(s->conn, &failure.denial);
    if (outcome != 0)
        s->phase = outcome > 0 ? PG_OPENING : PG_BROKEN;
    return outcome != 0;
}

static bool hear_password(struct pg_session *s)
{
    struct pg_message m;
    struct slice password;
    if (!pg_receive(s, s->conn->inner, true, &m))
        return false;
    if (m.type != 'p' || !slice_split(&m.body, '\0', &password) || m.body.len)
        return pg_deny(s, conn_denial(s->conn, DENIAL_AMBIGUOUS, "a password was expected"));
    struct bound b;
    bound_find(s->conn, &b);
    for (size_t i = 0; i < b.count; i++)
        if (b.bindings[i]->position == SECRET_SWAPPED &&
            slice_equals(password, policy_placeholder(b.bindings[i]->name).text))
            return use_secret(s, b.bindings[i]);
    if (!bound_allows_foreign(&b))
        return pg_deny(s, conn_denial(s->conn, DENIAL_CREDENTIAL,
                                      "the password is not the placeholder of a secret"));
    s->own_password = slice_dup(password);
    s->phase = PG_DIALLING;
    return true;
}

bool pg_box_step(struct pg_session *s)
{
    if (s->phase == PG_OPENING)
        return hear_opening(s);
    return s->phase == PG_SECURING_BOX ? secure_box(s) : hear_password(s);
}
