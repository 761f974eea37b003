#include "cli/approvals/notices.h"

#include "cli/approvals/requests.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/terminal.h"

#include <poll.h>
#include <string.h>

enum { LONGEST_WISH = 160, RETRY_MS = 500 };

struct watcher {
    const struct feed *feed;
    struct conn events, calls;
    json_t *told; /* by id, of those that waited at the last look */
};

static void tell(const struct feed *feed, const json_t *request)
{
    AUTO_BUF struct buf wish = {.max = REQUEST_TEXT_MAX};
    request_put_wish(&wish, request);
    const char *how = !feed->answers ? "see `hutch approvals`"
                      : feed->raw    ? "press Ctrl-] to answer"
                                     : "press Ctrl-] and Enter to answer";
    AUTO_FREE char *text = mem_format("%.*s%s; %s", LONGEST_WISH, buf_str(&wish),
                                      wish.len > LONGEST_WISH ? "..." : "", how);
    terminal_notify(text);
}

static void tell_of_new_ones(struct watcher *w)
{
    AUTO_JSON json_t *waiting =
        requests_list(&w->calls, w->feed->process.box, false, &(struct err){0});
    AUTO_JSON json_t *before = w->told;
    w->told = json_object();
    for (size_t i = 0; i < json_array_size(waiting); i++) {
        const json_t *request = json_array_get(waiting, i);
        if (!json_object_get(before, field_text(request, "id")))
            tell(w->feed, request);
        json_object_set(w->told, field_text(request, "id"), json_true());
    }
}

/* An event is only the cue to look: it may be an old one. */
static int follow(struct watcher *w, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/events");
    api_query(&url, "box", w->feed->process.box);
    api_query(&url, "type", "approval.asked");
    api_query(&url, "follow", "true");
    if (conn_request(&w->events, &(struct request){.method = "GET", .url = &url}, e) < 0)
        return -1;
    struct slice bytes;
    int more;
    while ((more = conn_read(&w->events, &bytes, e)) > 0 && !w->feed->stop)
        if (memchr(bytes.ptr, '\n', bytes.len))
            tell_of_new_ones(w);
    return more;
}

void notices_run(const struct feed *feed)
{
    struct watcher w = {.feed = feed, .events = CONN_INIT, .calls = CONN_INIT};
    w.events.never_starts_daemon = w.calls.never_starts_daemon = true;
    struct err e;
    while (!feed->stop && follow(&w, &e) < 0) {
        conn_close(&w.events);
        /* The relay's own calls bring a daemon back. */
        if (e.kind != &ERR_DAEMON_LOST && e.kind != &ERR_RATE)
            break;
        poll(NULL, 0, RETRY_MS);
    }
    conn_close(&w.events);
    conn_close(&w.calls);
    json_decref(w.told);
}
