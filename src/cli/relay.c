#include "cli/relay.h"

#include "cli/approvals/notices.h"
#include "cli/feed.h"
#include "cli/fields.h"
#include "cli/output.h"
#include "cli/print.h"
#include "cli/result.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "cli/thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* Static, because the threads outlive relay_run(). */
static struct {
    struct relay_request request;
    struct feed feed;
    struct conn holder;
    atomic_bool finished;
} relay;

static void *feed_thread(void *unused)
{
    if (!feed_run(&relay.feed))
        return unused;
    terminal_restore(true);
    print_note("detached; it keeps running in box %s", relay.request.process.box);
    _exit(0);
}

static void *notice_thread(void *unused)
{
    notices_run(&relay.feed);
    return unused;
}

static void resize(struct conn *conn)
{
    AUTO_JSON json_t *size = terminal_size();
    api_process_do(conn, API_POST, &relay.request.process, "/resize", size, &(struct err){0});
}

/* A failure needs no report: the process has ended, or the output's reader fails as well. */
static void pass_on(struct conn *conn, int number)
{
    static bool interrupted;
    const struct relay_request *request = &relay.request;
    struct err e = {0};
    if (number == SIGINT && interrupted) {
        api_process_do(conn, API_DELETE, &request->process, "", NULL, &e);
        return;
    }
    interrupted = interrupted || number == SIGINT;
    AUTO_JSON json_t *body =
        json_pack("{s:i}", "signal", number == SIGTERM && request->ignores_term ? SIGHUP : number);
    api_process_do(conn, API_POST_ONCE, &request->process, "/signal", body, &e);
}

static void answer_signal(struct conn *conn, int number)
{
    if (number == SIGWINCH || number == SIGCONT) {
        /* While we were stopped, the shell put its own modes on the terminal. */
        if (number == SIGCONT && relay.feed.raw)
            terminal_make_raw();
        if (relay.request.tty)
            resize(conn);
    } else if (relay.request.attached) {
        terminal_restore_and_die(number);
    } else {
        pass_on(conn, number);
    }
}

static void hold_again(void)
{
    conn_close(&relay.holder);
    if (api_box_do(&relay.holder, API_POST, relay.request.process.box, "/hold", &(struct err){0}) <
        0)
        conn_close(&relay.holder);
}

static void *control_thread(void *unused)
{
    AUTO_CONN struct conn conn = CONN_INIT;
    if (relay.request.attached && relay.feed.raw)
        resize(&conn);
    for (;;) {
        struct pollfd watched[] = {{.fd = relay.request.signal_fd, .events = POLLIN},
                                   {.fd = relay.holder.fd, .events = POLLIN}};
        TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), -1));
        if (relay.finished)
            return unused;
        if (watched[1].revents)
            hold_again();
        if (watched[0].revents)
            answer_signal(&conn, signals_next(watched[0].fd));
    }
}

static int start(const struct relay_request *request, struct err *e)
{
    relay.request = *request;
    relay.holder = CONN_INIT;
    if (request->holder) {
        relay.holder = *request->holder;
        *request->holder = CONN_INIT;
    }
    relay.feed.process = request->process;
    relay.feed.raw = request->tty && request->has_stdin && !request->gather && isatty(STDIN_FILENO);
    relay.feed.shared = request->attached;
    /* Whoever attaches next must still be able to type. */
    relay.feed.closes = !(request->attached && request->tty);
    /* Through a pipe, as with `| tee`, the box could write over the prompt. */
    bool is_watched = isatty(STDERR_FILENO);
    relay.feed.answers = is_watched && request->has_stdin && isatty(STDIN_FILENO) &&
                         (request->gather || isatty(STDOUT_FILENO));
    if (relay.feed.raw)
        terminal_make_raw();
    if (thread_start(control_thread, NULL, e) < 0 ||
        (is_watched && thread_start(notice_thread, NULL, e) < 0))
        return -1;
    return request->has_stdin ? thread_start(feed_thread, NULL, e) : 0;
}

json_t *relay_run(struct conn *conn, const struct relay_request *request, struct err *e)
{
    const struct output_request output = {
        .process = request->process, .follow = true, .gather = request->gather};
    bool started = start(request, e) == 0;
    json_t *result = started ? output_read(conn, &output, e) : NULL;
    relay.finished = relay.feed.stop = true;
    terminal_restore(!field_is(result, "reason", "exited"));
    signals_release();
    if (!result && !request->attached && (!started || e->kind == &ERR_OUTPUT))
        api_process_do(conn, API_DELETE, &request->process, "", NULL, &(struct err){0});
    return result;
}

int relay_start(struct conn *conn, const char *box, const json_t *command,
                struct relay_request *request, struct err *e)
{
    /* Caught from before the start, so that no Ctrl-C leaves the command running unwatched. */
    if (conn_open(conn, e) < 0 || (request->signal_fd = signals_catch(e)) < 0)
        return -1;
    AUTO_BUF struct buf url = api_box_url(box, "/processes");
    AUTO_JSON json_t *process = api_call(conn, API_POST_ONCE, &url, command, e);
    if (!process || process_ref_set(&request->process, field_text(process, "box"),
                                    json_integer_at(process, "id"), e) < 0)
        return -1;
    request->tty = json_object_get(command, "tty") != NULL;
    request->has_stdin = field_is_true(command, "stdin");
    return 0;
}

int relay_exec(struct conn *conn, const char *box, const json_t *command,
               struct relay_request request, struct err *e)
{
    if (relay_start(conn, box, command, &request, e) < 0)
        return -1;
    AUTO_JSON json_t *result = relay_run(conn, &request, e);
    return result ? result_report(result, request.gather, NULL) : -1;
}
