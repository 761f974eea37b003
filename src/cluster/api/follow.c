#include "cluster/api/follow.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "cluster/api/call.h"
#include "cluster/api/transport.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_SIZE = 200,
    PAGE_MS = 20 * 1000,
    /* The server ends a watch after this time, so one that lasts longer is on a dead connection. */
    WATCH_SECONDS = 120,
    MAX_UNREAD = 16 * 1024 * 1024,
    FIRST_WAIT_MS = 100,
    LONGEST_WAIT_MS = 2000,
    MAX_DOUBTED_REFUSALS = 6,
};

static struct {
    const struct follower *follower;
    char *path, *watch_path;
    char *version; /* where to watch from, or NULL if a listing is needed */
    struct task task;
    struct call *page;
    struct exchange watch;
    bool watching;
    int64_t watched_since, rest_ends;
    unsigned failures, refusals;
    struct err trouble;
} f;

static char *escaped(const char *text)
{
    char *made = curl_easy_escape(NULL, text, 0);
    char *copy = mem_strdup(made ? made : "");
    curl_free(made);
    return copy;
}

static void note_version(const json_t *object)
{
    const char *version = json_text_at(json_object_get(object, "metadata"), "resourceVersion", "");
    if (!*version)
        return;
    free(f.version);
    f.version = escaped(version);
}

static void rest(const struct err *why, long status, int64_t at_least)
{
    if (why && (!f.trouble.kind || strcmp(why->cause, f.trouble.cause) != 0) && f.failures < 3)
        log_line("cannot follow the pods: %s", why->cause);
    if (why)
        f.trouble = *why;
    f.refusals = status == 401 || status == 403 ? f.refusals + 1 : 0;
    f.rest_ends =
        clock_steady_ms() + at_least + backoff_ms(++f.failures, FIRST_WAIT_MS, LONGEST_WAIT_MS);
}

static void ask_for_page(const char *continuation)
{
    AUTO_FREE char *token = escaped(continuation);
    AUTO_FREE char *path =
        mem_format("%s&limit=%d%s%s", f.path, PAGE_SIZE, *token ? "&continue=" : "", token);
    call_release(&f.page);
    f.page = call_start("GET", path, NULL, PAGE_MS, &f.task);
}

static void hear_page(void)
{
    const json_t *reply = f.page->reply, *items = json_object_get(reply, "items");
    const char *continuation = json_text_at(json_object_get(reply, "metadata"), "continue", "");
    /* Anything else that passed for an empty listing would lose every box. */
    if (f.page->outcome > 0 && !json_is_array(items))
        f.page->outcome = err_set(&f.page->failure, &ERR_CLUSTER, "%s does not answer with a list",
                                  transport_server());
    if (f.page->outcome < 0) {
        rest(f.page->status == 410 ? NULL : &f.page->failure, f.page->status, f.page->retry_after);
        call_release(&f.page);
        return;
    }
    for (size_t i = 0; i < json_array_size(items); i++)
        f.follower->sees(json_array_get(items, i), false);
    if (*continuation) {
        ask_for_page(continuation);
        return;
    }
    note_version(reply);
    call_release(&f.page);
    if (!f.version)
        rest(NULL, 0, 0);
    f.trouble.kind = NULL;
    f.follower->listing_ends();
}

static void start_watch(void)
{
    free(f.watch_path);
    f.watch_path =
        mem_format("%s&watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s",
                   f.path, WATCH_SECONDS, f.version);
    f.watch.path = f.watch_path;
    f.watching = true;
    f.watched_since = clock_steady_ms();
    exchange_start(&f.watch, SECONDS(WATCH_SECONDS + 10));
}

/* False for an error, such as that our place has expired. */
static bool hear_event(struct slice line)
{
    AUTO_JSON json_t *event = json_parse(line, &(struct err){0});
    const char *type = json_text_at(event, "type", "ERROR");
    const json_t *object = json_object_get(event, "object");
    if (strcmp(type, "ERROR") == 0)
        return false;
    if (strcmp(type, "BOOKMARK") != 0)
        f.follower->sees(object, strcmp(type, "DELETED") == 0);
    note_version(object);
    f.failures = 0;
    return true;
}

static bool hear_events(void)
{
    struct slice unread = buf_slice(&f.watch.received), line;
    size_t taken = 0;
    for (; slice_split(&unread, '\n', &line); taken += line.len + 1)
        if (!hear_event(line))
            return false;
    buf_consume(&f.watch.received, taken);
    return true;
}

static void hear_watch(void)
{
    const struct exchange *x = &f.watch;
    bool was_accepted = x->status == 200, keeps_place = !was_accepted || hear_events();
    if (was_accepted)
        f.trouble.kind = NULL;
    if (keeps_place && !x->ended)
        return;
    /* 504 is what a server says whose store is behind our place, as after a restore. */
    if (!keeps_place || x->status == 410 || x->status == 504 || x->received.overflowed)
        mem_drop(&f.version);
    if (clock_steady_ms() - f.watched_since > SECONDS(10))
        f.failures = 0;
    struct err why;
    bool is_trouble = !was_accepted && x->status != 410;
    if (is_trouble)
        exchange_explain(x, &why);
    rest(is_trouble ? &why : NULL, x->status, x->retry_after);
    exchange_drop(&f.watch);
    f.watching = false;
}

static void follow_step(void *unused)
{
    (void)unused;
    if (f.page && f.page->outcome)
        hear_page();
    if (f.watching)
        hear_watch();
    if (f.page || f.watching)
        return;
    int64_t wait = f.rest_ends - clock_steady_ms();
    if (wait > 0) {
        task_wake_in(&f.task, wait);
    } else if (f.version) {
        start_watch();
    } else {
        f.follower->listing_begins();
        ask_for_page("");
    }
}

void follow_start(const char *path, const struct follower *follower)
{
    f.follower = follower;
    f.path = mem_strdup(path);
    f.watch = (struct exchange){.method = "GET", .owner = &f.task, .received.max = MAX_UNREAD};
    task_init(&f.task, follow_step, NULL);
    task_wake(&f.task);
}

const struct err *follow_trouble(void)
{
    if (f.page && f.page->failure.kind)
        return &f.page->failure;
    return f.trouble.kind ? &f.trouble : NULL;
}

bool follow_is_refused(void)
{
    return f.trouble.kind && f.refusals >= MAX_DOUBTED_REFUSALS;
}
