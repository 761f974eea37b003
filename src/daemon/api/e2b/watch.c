/* Watching a directory: as a stream, or through a watcher that is asked now and then. */
#include "daemon/api/e2b/envd.h"

#include "base/mem.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WATCHERS = 32, MOST_UNREAD = 2 * 1024 * 1024 };

struct watching {
    char *path;
    bool has_entries;
    struct call *call;
};

/* It outlives the request that made it, so it makes its call as an exchange of its own. */
struct watcher {
    LIST_ENTRY(watcher) link;
    char id[17];
    struct peer peer;
    struct exchange exchange;
    struct watching watching;
    json_t *events;
    size_t unread; /* their size */
    int outcome;
    struct err failure;
    struct task *maker; /* until it has been answered */
};

static LIST_HEAD(, watcher) watchers;

static void watching_free(struct watching *w)
{
    call_drop(&w->call);
    free(w->path);
}

/* `caller` makes the call that `x` asks for. */
static int watching_begin(struct watching *w, struct exchange *x, struct exchange *caller,
                          struct err *e)
{
    struct fields f = fields_of(x->json, "", "path recursive includeEntry allowNetworkMounts", e);
    bool recursive = false, may_be_remote = false; /* a box has no network mounts to refuse */
    fields_bool(&f, "recursive", &recursive);
    fields_bool(&f, "includeEntry", &w->has_entries);
    fields_bool(&f, "allowNetworkMounts", &may_be_remote);
    w->path = envd_read_path(job_of(x), &f, "path");
    if (fields_finish(&f) < 0)
        return -1;
    json_t *query = envd_file_query(
        job_of(x), w->path, json_pack("{s:b,s:b}", "recursive", recursive, "details", true));
    w->call = call_begin(
        caller, (struct call_request){"GET", E2B_FILES "/watch", x->box->id, .query = query});
    return 0;
}

static const char *type_of(const char *change)
{
    static const char *const types[][2] = {
        {"created", "EVENT_TYPE_CREATE"}, {"modified", "EVENT_TYPE_WRITE"},
        {"removed", "EVENT_TYPE_REMOVE"}, {"moved_away", "EVENT_TYPE_RENAME"},
        {"touched", "EVENT_TYPE_CHMOD"},
    };
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (strcmp(types[i][0], change) == 0)
            return types[i][1];
    return NULL;
}

static int refuse_flood(struct err *e)
{
    err_set(e, &ERR_LIMIT, "changes came faster than they were read, and some were missed");
    return err_remedy(e, "Watch again, and read them sooner.");
}

/* 1 with the next event; 0 if there is none now. */
static int watching_take(struct watching *w, json_t **event, struct err *e)
{
    AUTO_JSON json_t *line = call_take_line(w->call);
    if (!line || json_object_get(line, "error"))
        return line ? json_to_err(line, e) : 0;
    const char *type = type_of(json_text_at(line, "change", ""));
    if (!type)
        return refuse_flood(e);
    const json_t *entry = w->has_entries ? json_object_get(line, "entry") : NULL;
    AUTO_FREE char *name = envd_text(json_object_get(line, "name"));
    AUTO_FREE char *path = mem_format("%s/%s", w->path[1] ? w->path : "", name);
    *event = json_pack("{s:o,s:s,s:o*}", "name", json_lossy(slice_str(name)), "type", type, "entry",
                       entry ? envd_describe_entry(path, entry) : NULL);
    return 1;
}

static void release_watching(void *own)
{
    watching_free(own);
    free(own);
}

static int watch_directory(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    int status = connect_await_request(x, e);
    if (status <= 0)
        return status;
    if (!job->own) {
        job->own = mem_zalloc(sizeof(struct watching));
        job->release_own = release_watching;
        if (watching_begin(job->own, x, x, e) < 0)
            return -1;
    }
    struct watching *w = job->own;
    int outcome = call_step(w->call, e);
    if (!call_is_streaming(w->call))
        return outcome;
    if (!x->responding)
        connect_send(x, json_pack("{s:{}}", "start"));
    for (json_t *event = NULL; exchange_has_room(x) && (status = watching_take(w, &event, e)) > 0;)
        connect_send(x, json_pack("{s:o}", "filesystem", event));
    if (status < 0 || (status == 0 && outcome != 0))
        return connect_end(x, status < 0 || outcome < 0 ? e : NULL);
    return connect_wait(x, json_pack("{s:{}}", "keepalive"));
}

static void watcher_free(struct watcher *w)
{
    LIST_REMOVE(w, link);
    watching_free(&w->watching);
    exchange_release(&w->exchange);
    peer_release(&w->peer);
    json_decref(w->events);
    free(w);
}

static void watcher_step(void *context)
{
    struct watcher *w = context;
    const struct key *key = w->exchange.caller.key;
    if (w->maker) {
        task_wake(w->maker);
        return;
    }
    if (w->exchange.box->reason || (key && key_check(key, &w->failure) < 0)) {
        watcher_free(w);
        return;
    }
    if (w->outcome != 0)
        return;
    int outcome = call_step(w->watching.call, &w->failure), status;
    for (json_t *event = NULL; (status = watching_take(&w->watching, &event, &w->failure)) > 0;) {
        w->unread += json_dumpb(event, NULL, 0, JSON_COMPACT);
        json_array_append_new(w->events, event);
    }
    w->outcome = status < 0 ? -1 : w->unread > MOST_UNREAD ? refuse_flood(&w->failure) : outcome;
    if (w->outcome != 0)
        call_drop(&w->watching.call);
}

static void abandon_watcher(void *own)
{
    watcher_free(own);
}

static int add_watcher(struct exchange *x, struct job *job, struct err *e)
{
    size_t count = 0;
    struct watcher *w;
    LIST_FOREACH (w, &watchers, link)
        count += w->exchange.box == x->box;
    if (count >= MOST_WATCHERS) {
        err_set(e, &ERR_LIMIT, "a sandbox can have %d watchers", MOST_WATCHERS);
        return err_remedy(e, "Stop one first.");
    }
    w = job->own = mem_zalloc(sizeof *w);
    job->release_own = abandon_watcher;
    LIST_INSERT_HEAD(&watchers, w, link);
    random_hex(w->id, sizeof w->id);
    w->events = json_array();
    w->maker = &x->peer->task;
    task_init(&w->peer.task, watcher_step, w);
    exchange_init(&w->exchange, &w->peer);
    exchange_set_caller(&w->exchange, &x->caller);
    w->exchange.box = box_reference(x->box);
    bell_listen(&x->box->changed, &w->exchange.listener, &w->peer.task);
    return watching_begin(&w->watching, x, &w->exchange, e);
}

static int create_watcher(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    int status = envd_await_sandbox(x, e);
    if (status <= 0 || (!job->own && add_watcher(x, job, e) < 0))
        return status == 0 ? HANDLER_WAIT : -1;
    struct watcher *w = job->own;
    status = call_step(w->watching.call, e);
    if (!call_is_streaming(w->watching.call))
        return status;
    job->own = NULL;
    w->maker = NULL;
    task_wake(&w->peer.task);
    return exchange_reply(x, 200, json_pack("{s:s}", "watcherId", w->id));
}

/* A step: 1 with the request's watcher. */
static int find_watcher(struct exchange *x, struct watcher **out, struct err *e)
{
    int status = envd_await_sandbox(x, e);
    if (status <= 0)
        return status;
    const char *id = json_text_at(x->json, "watcherId", "");
    LIST_FOREACH (*out, &watchers, link)
        if ((*out)->exchange.box == x->box && !(*out)->maker && strcmp((*out)->id, id) == 0)
            return 1;
    err_set(e, &ERR_NOT_FOUND, "that watcher was not found");
    return err_remedy(e, "It was stopped, or the daemon has restarted. Watch again.");
}

static int read_watcher(struct exchange *x, struct err *e)
{
    struct watcher *w;
    int status = find_watcher(x, &w, e);
    if (status <= 0)
        return status;
    if (w->outcome < 0 && !json_array_size(w->events)) {
        *e = w->failure;
        return -1;
    }
    json_t *reply = json_pack("{s:o}", "events", w->events);
    w->events = json_array();
    w->unread = 0;
    return exchange_reply(x, 200, reply);
}

static int remove_watcher(struct exchange *x, struct err *e)
{
    struct watcher *w;
    int status = find_watcher(x, &w, e);
    if (status <= 0)
        return status;
    watcher_free(w);
    return exchange_reply(x, 200, json_object());
}

#define SERVICE "/filesystem.Filesystem/"

const struct route E2B_WATCH_ROUTES[] = {
    RPC_STREAM(SERVICE "WatchDir", watch_directory),
    RPC_UNARY(SERVICE "CreateWatcher", create_watcher),
    RPC_UNARY(SERVICE "GetWatcherEvents", read_watcher),
    RPC_UNARY(SERVICE "RemoveWatcher", remove_watcher),
    {0},
};
