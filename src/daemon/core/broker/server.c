#include "daemon/core/broker/server.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/events.h"

#include <stdlib.h>
#include <string.h>

#define META "io.modelcontextprotocol/"

enum { MAX_NOISE_MIB = 16, LEAST_NOISE = 256, MAX_QUERIES = 256, NO_METHOD = -32601 };
/* Parsed, a value takes up to a hundred times the memory of its text. */
enum { VALUE_WEIGHT = 16, MOST_VALUES = 250000 };

static const int64_t RETRY_AFTER = SECONDS(2), PROBE_PATIENCE = SECONDS(2);
static const int64_t LIST_AGAIN_AFTER = SECONDS(60), LOOK_EVERY = SECONDS(60);

static LIST_HEAD(, server) servers = LIST_HEAD_INITIALIZER(servers);

void server_enter(struct server *s, enum server_state state)
{
    s->state = state;
    s->has_been_ready = s->has_been_ready || state == SERVER_READY;
    bell_ring(&s->changed);
    task_wake(&s->task);
}

bool server_is_new(const struct server *s)
{
    return strcmp(s->version, SERVER_NEW_VERSION) == 0;
}

json_t *server_setting(const struct server *s, const char *name)
{
    json_t *all = json_object();
    json_object_update(all, json_object_get(s->spec, name));
    json_object_update(all, json_object_get(s->private, name));
    return all;
}

/* Takes message. */
static void send_message(struct server *s, json_t *message)
{
    json_object_set_new(message, "jsonrpc", json_string("2.0"));
    s->carrier->send(s, message);
    json_decref(message);
}

void server_notify(struct server *s, const char *method, json_t *params)
{
    send_message(s, json_pack("{s:s,s:o*}", "method", method, "params", params));
}

static void settle(struct query *q)
{
    LIST_REMOVE(q, link);
    task_wake(q->owner);
}

void query_fail(struct query *q, const struct err *why)
{
    settle(q);
    q->state = QUERY_FAILED;
    q->failure = *why;
}

void query_send(struct query *q, struct server *s, const char *method, json_t *params,
                struct task *owner)
{
    query_drop(q, false);
    size_t count = 0;
    for (const struct query *other = LIST_FIRST(&s->queries); other; other = LIST_NEXT(other, link))
        count++;
    *q = (struct query){.state = QUERY_WAITING,
                        .server = s,
                        .owner = owner,
                        .id = ++s->last_id,
                        .deadline = clock_steady_ms() + json_integer_at(s->spec, "timeout_ms")};
    LIST_INSERT_HEAD(&s->queries, q, link);
    s->noise = 0;
    if (server_is_new(s))
        json_object_set_new(
            params, "_meta",
            json_pack("{s:s,s:{}}", META "protocolVersion", s->version, META "clientCapabilities"));
    AUTO_JSON json_t *message =
        json_pack("{s:I,s:s,s:o}", "id", (json_int_t)q->id, "method", method, "params", params);
    struct err e;
    if (count < MAX_QUERIES) {
        send_message(s, json_incref(message));
    } else {
        err_set(&e, &ERR_LIMIT, "server `%s` has %d calls under way", s->name, MAX_QUERIES);
        query_fail(q, &e);
    }
    task_wake(&s->task);
}

struct query *server_find_query(const struct server *s, int64_t id)
{
    struct query *q = LIST_FIRST(&s->queries);
    while (q && q->id != id)
        q = LIST_NEXT(q, link);
    return q;
}

static void shut_down(struct server *s, const struct err *why)
{
    s->failure = *why;
    s->count.failures++;
    s->retry_at = s->has_been_ready ? 0 : clock_steady_ms() + RETRY_AFTER;
    s->has_been_ready = false;
    while (!LIST_EMPTY(&s->queries))
        query_fail(LIST_FIRST(&s->queries), why);
    json_decref(s->own.response);
    s->own = (struct query){0};
    if (s->line)
        s->carrier->close(s);
    s->line = NULL;
    s->version[0] = '\0';
    server_box_end(s);
    server_enter(s, SERVER_DOWN);
}

/* It has been taken off the list. */
static void cancel(struct server *s, int64_t id)
{
    if (s->state < SERVER_LISTING)
        return;
    server_notify(s, "notifications/cancelled", json_pack("{s:I}", "requestId", (json_int_t)id));
    if (s->state == SERVER_READY && s->carrier == &CARRIER_STDIO)
        server_enter(s, SERVER_PROBING);
    task_wake(&s->task);
}

void query_drop(struct query *q, bool for_good)
{
    struct server *s = q->state == QUERY_WAITING ? q->server : NULL;
    struct err e;
    if (s) {
        LIST_REMOVE(q, link);
        cancel(s, q->id);
    }
    if (s && for_good && s->carrier == &CARRIER_STDIO && LIST_EMPTY(&s->queries)) {
        err_set(&e, &ERR_SERVER, "server `%s` was ended with a call that was stopped", s->name);
        shut_down(s, &e);
    }
    json_decref(q->response);
    *q = (struct query){0};
}

int server_count_noise(struct server *s, size_t bytes, struct err *e)
{
    s->noise += max_u64(bytes, LEAST_NOISE);
    return s->noise <= MIB(MAX_NOISE_MIB) ? 0 : err_set(e, &ERR_SERVER, "it floods its output");
}

/* It is offered nothing: no sampling, no roots and no questions for the user. */
static void hear_request(struct server *s, const json_t *message)
{
    struct slice method = slice_str(json_text_at(message, "method", ""));
    json_t *id = json_object_get(message, "id");
    if (slice_equals(method, "notifications/tools/list_changed"))
        s->listed_at = 0;
    if (!json_is_integer(id) && !(json_is_string(id) && json_string_length(id) < LEAST_NOISE))
        return;
    if (slice_equals(method, "ping"))
        send_message(s, json_pack("{s:O,s:{}}", "id", id, "result"));
    else
        send_message(s, json_pack("{s:O,s:{s:i,s:s}}", "id", id, "error", "code", NO_METHOD,
                                  "message", "The broker offers servers nothing."));
}

int server_check_values(struct slice text, struct err *e)
{
    if (json_count_values(text) <= MOST_VALUES)
        return 0;
    return err_set(e, &ERR_SERVER, "it sent a message of more than %d values", MOST_VALUES);
}

int server_hear(struct server *s, struct slice text, struct err *e)
{
    if (server_check_values(text, e) < 0)
        return -1;
    AUTO_JSON json_t *message = json_parse(text, &(struct err){0});
    bool is_request = json_object_get(message, "method");
    struct query *q = is_request ? NULL : server_find_query(s, json_integer_at(message, "id"));
    if (is_request)
        hear_request(s, message);
    if (!q)
        return server_count_noise(s, text.len, e);
    settle(q);
    q->state = QUERY_ANSWERED;
    q->response = json_incref(message);
    if (q == &s->own)
        s->listed_bytes += max_u64(text.len, VALUE_WEIGHT * json_count_values(text));
    return 0;
}

/* Returns when the next is due. */
static int64_t expire_queries(struct server *s, int64_t now)
{
    int64_t due = now + LOOK_EVERY;
    for (struct query *q = LIST_FIRST(&s->queries), *next; q; q = next) {
        next = LIST_NEXT(q, link);
        struct err e;
        if (q->deadline > now) {
            due = q->deadline < due ? q->deadline : due;
            continue;
        }
        err_set(&e, &ERR_SERVER, "server `%s` did not answer in %s", s->name,
                units_duration(json_integer_at(s->spec, "timeout_ms")).text);
        err_remedy(&e, "The call may have had its effect. The server's `timeout` can be raised.");
        query_fail(q, &e);
        if (q != &s->own)
            cancel(s, q->id);
    }
    return due;
}

static int probe(struct server *s, struct err *e)
{
    if (s->own.state == QUERY_UNUSED) {
        query_send(&s->own, s, server_is_new(s) ? "server/discover" : "ping", json_object(),
                   &s->task);
        s->own.deadline = clock_steady_ms() + PROBE_PATIENCE;
    }
    if (s->own.state == QUERY_WAITING)
        return 0;
    if (s->own.state == QUERY_FAILED && LIST_EMPTY(&s->queries))
        return err_set(e, &ERR_SERVER, "it is stuck");
    query_drop(&s->own, false);
    server_enter(s, SERVER_READY);
    return 0;
}

static int advance(struct server *s, struct err *e)
{
    if (s->state == SERVER_BOXING) {
        int status = server_box_step(s, e);
        if (status <= 0 || s->carrier->open(s, e) < 0)
            return status ? -1 : 0;
        handshake_begin(s);
    }
    if (s->carrier->step(s, e) < 0 || box_check_alive(s->box, e) < 0)
        return -1;
    return s->state == SERVER_PROBING ? probe(s, e) : handshake_step(s, e);
}

static void fail(struct server *s, const struct err *why)
{
    struct err e;
    err_set(&e, &ERR_SERVER, "server `%s` %s: %.400s", s->name,
            s->has_been_ready ? "failed" : "did not start", why->cause);
    err_remedy(&e, "The next call starts it again. `hutch events %s` may tell more.",
               s->client->id);
    events_add(s->client, "server.failed", SOURCE_HOST,
               json_pack("{s:s,s:s?,s:o,s:o}", "server", s->name, "box", s->box ? s->box->id : NULL,
                         "message", json_lossy(slice_str(why->cause)), "detail",
                         server_quote(s, why->remedy)));
    shut_down(s, &e);
}

static void step(void *context)
{
    struct server *s = context;
    struct err e;
    if (s->is_gone)
        return;
    if (box_check_alive(s->client, &e) < 0 && s->client->reason) {
        shut_down(s, &e);
        s->is_gone = true;
        LIST_REMOVE(s, link);
        server_drop(&s);
        return;
    }
    if (s->state != SERVER_DOWN && advance(s, &e) < 0)
        fail(s, &e);
    int64_t now = clock_steady_ms();
    uint64_t wait = (uint64_t)(expire_queries(s, now) - now);
    if (s->state > SERVER_BOXING)
        wait = min_u64(wait, (uint64_t)server_box_renew(s));
    task_wake_in(&s->task, s->state == SERVER_DOWN ? -1 : (int64_t)wait);
}

struct server *server_find(struct box *client, const char *name)
{
    json_t *spec = json_object_get(json_object_get(client->door.grants.policy, "servers"), name);
    if (!spec || client->reason)
        return NULL;
    struct server *s = LIST_FIRST(&servers);
    while (s && (s->client != client || strcmp(s->name, name) != 0))
        s = LIST_NEXT(s, link);
    if (!s) {
        s = mem_zalloc(sizeof *s);
        *s = (struct server){.references = 1, /* the list's */
                             .client = box_reference(client),
                             .name = mem_strdup(name),
                             .spec = json_incref(spec),
                             .manifest_link.fd = -1,
                             .carrier =
                                 json_object_get(spec, "url") ? &CARRIER_REMOTE : &CARRIER_STDIO};
        LIST_INSERT_HEAD(&servers, s, link);
        task_init(&s->task, step, s);
        bell_listen(&client->changed, &s->client_changed, &s->task);
    }
    s->references++;
    return s;
}

void server_drop(struct server **pointer)
{
    struct server *s = *pointer;
    *pointer = NULL;
    if (!s || --s->references)
        return;
    task_drop(&s->task);
    listener_drop(&s->client_changed);
    box_drop(&s->client);
    json_t *owned[] = {s->spec, s->private, s->listed, s->tools, s->digest};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        json_decref(owned[i]);
    free(s->name);
    free(s);
}

int server_await(struct server *s, struct server_count since, struct err *e)
{
    int64_t now = clock_steady_ms();
    /* One that had been ready failed over somebody else's call, which is no reason to give up. */
    bool cannot_start = s->retry_at && (s->count.failures > since.failures || now < s->retry_at);
    /* Once for each wait, or one that always has news would never be ready. */
    bool is_stale = s->count.listings == since.listings &&
                    (!s->listed_at || now - s->listed_at > LIST_AGAIN_AFTER);
    if (s->state == SERVER_DOWN &&
        (s->is_gone || cannot_start || s->count.failures > since.failures + 1)) {
        *e = s->failure;
        return -1;
    }
    if (s->state == SERVER_DOWN)
        server_enter(s, SERVER_BOXING);
    else if (s->state == SERVER_READY && is_stale)
        handshake_list(s);
    return s->state == SERVER_READY;
}
