#include "cli/feed.h"

#include "base/fd.h"
#include "cli/approvals/prompt.h"
#include "cli/print.h"
#include "cli/terminal.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { CTRL_P = 0x10, CTRL_Q = 0x11, READ_SIZE = 256 * 1024, BACKGROUND_RECHECK_MS = 100 };

struct feeder {
    struct feed *feed;
    struct conn conn;
    uint64_t offset;
    bool holds_ctrl_p;
};

bool feed_has_input(void)
{
    struct stat st;
    return fstat(STDIN_FILENO, &st) < 0 || !S_ISCHR(st.st_mode) || st.st_rdev != makedev(1, 3);
}

/* No signal tells a running job that it has been brought to the foreground. */
static void await_terminal(const struct feed *feed)
{
    if (terminal_is_ours())
        return;
    while (!terminal_is_ours())
        poll(NULL, 0, BACKGROUND_RECHECK_MS);
    if (feed->raw)
        terminal_make_raw();
}

/* False at the end of stdin. */
static bool read_more(const struct feed *feed, struct buf *into)
{
    for (;;) {
        await_terminal(feed);
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1));
        ssize_t got = feed->stop ? 0 : fd_read_into(STDIN_FILENO, into, READ_SIZE);
        if (got >= 0)
            return got > 0;
        int errnum = errno;
        if (errnum == EAGAIN || (errnum == EIO && !terminal_is_ours()))
            continue;
        /* nohup leaves a stdin that is open for writing only. */
        if (errnum != EBADF && !feed->raw)
            print_note("cannot read stdin, so it ends here: %s", strerror(errnum));
        return false;
    }
}

/* Holds a Ctrl-P back until the next key shows what it means. */
static bool take_detach_keys(struct feeder *f, struct buf *keys)
{
    AUTO_BUF struct buf typed = *keys;
    *keys = (struct buf){.max = typed.max};
    for (size_t i = 0; i < typed.len; i++) {
        if (f->holds_ctrl_p && typed.data[i] == CTRL_Q)
            return true;
        if (f->holds_ctrl_p)
            buf_append_uint(keys, 1, CTRL_P);
        f->holds_ctrl_p = typed.data[i] == CTRL_P;
        if (!f->holds_ctrl_p)
            buf_append_uint(keys, 1, typed.data[i]);
    }
    return false;
}

static int post(struct feeder *f, const struct buf *url, struct slice bytes, struct err *e)
{
    const struct request request = {
        .method = "POST", .url = url, .content_type = "application/octet-stream", .body = bytes};
    for (struct retry retry = {0}; !f->feed->stop;) {
        AUTO_JSON json_t *answer =
            conn_request(&f->conn, &request, e) < 0 ? NULL : conn_read_json(&f->conn, e);
        if (answer) {
            f->offset = (uint64_t)json_integer_at(answer, "offset");
            return 0;
        }
        if (!retry_allows(&retry, e))
            return -1;
    }
    return err_set(e, &ERR_CONFLICT, "the process has ended");
}

static int send_bytes(struct feeder *f, struct slice bytes, bool last, struct err *e)
{
    AUTO_BUF struct buf url = api_process_url(&f->feed->process, "/stdin");
    /* An empty write tells how far others have come. */
    if (f->feed->shared && post(f, &url, slice_str(""), e) < 0)
        return -1;
    api_query_number(&url, "offset", f->offset);
    api_query(&url, "close", last ? "true" : NULL);
    return post(f, &url, bytes, e);
}

static bool means_no_reader(const struct err *e)
{
    return e->kind == &ERR_CONFLICT || e->kind == &ERR_BOX_ENDED || e->kind == &ERR_NO_BOX ||
           e->kind == &ERR_NO_PROCESS;
}

static bool feed_all(struct feeder *f)
{
    const struct feed *feed = f->feed;
    bool watches_keys = feed->shared && feed->raw, has_reader = true, more = true;
    AUTO_BUF struct buf bytes = {.max = READ_SIZE + 1};
    while (more && (has_reader || watches_keys)) {
        buf_consume(&bytes, bytes.len);
        more = read_more(feed, &bytes);
        if (feed->answers)
            prompt_take_key(&f->conn, feed, &bytes);
        bool detaches = watches_keys && take_detach_keys(f, &bytes), last = !more && feed->closes;
        struct err e = {0};
        if (has_reader && (bytes.len || last) && send_bytes(f, buf_slice(&bytes), last, &e) < 0) {
            has_reader = false;
            if (!means_no_reader(&e) && !feed->stop)
                print_note("stdin no longer reaches the command: %s", e.cause);
        }
        if (detaches)
            return true;
    }
    return false;
}

bool feed_run(struct feed *feed)
{
    struct feeder feeder = {.feed = feed, .conn = CONN_INIT};
    bool detached = feed_all(&feeder);
    conn_close(&feeder.conn);
    return detached;
}
