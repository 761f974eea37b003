#include "cli/mcp/bridge.h"

#include "base/clock.h"
#include "base/fd.h"
#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PARSE_ERROR = -32700, REFUSED = -32000 };
enum { MOST_AT_ONCE = 64, MOST_SPARE = 4, LAST_ANSWERS_MS = 1000 };
/* Well above the daemon's limit, so that its refusal can name the request. */
enum { LONGEST_LINE_MIB = 32 };

struct job {
    LIST_ENTRY(job) link;
    struct buf line;
    json_t *id; /* NULL if it has none */
    bool is_tool_call;
    /* Under the lock. */
    bool is_cancelled;
    int hang_up_fd; /* a copy of its connection, once the request is sent */
};

static struct {
    int in_fd, out_fd, done_fd;
    struct buf url;
    pthread_mutex_t output_lock, lock; /* the second is for all below */
    pthread_cond_t job_ended;
    LIST_HEAD(, job) jobs;
    size_t job_count, spare_count;
    struct conn spare[MOST_SPARE];
} bridge = {.output_lock = PTHREAD_MUTEX_INITIALIZER,
            .lock = PTHREAD_MUTEX_INITIALIZER,
            .job_ended = PTHREAD_COND_INITIALIZER};

int bridge_claim_streams(struct err *e)
{
    AUTO_FD int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    bridge.in_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    bridge.out_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (null_fd < 0 || bridge.in_fd < 0 || bridge.out_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return err_sys(e, "cannot set stdin and stdout aside");
    return 0;
}

static void print(struct slice line)
{
    pthread_mutex_lock(&bridge.output_lock);
    if (fd_write_all(bridge.out_fd, line.ptr, line.len) < 0)
        eventfd_write(bridge.done_fd, 1);
    pthread_mutex_unlock(&bridge.output_lock);
}

static void print_refusal(json_t *id, int code, const struct err *e)
{
    AUTO_FREE char *text = mem_format("%s. %s", e->cause, e->remedy);
    AUTO_JSON json_t *response =
        json_pack("{s:s,s:O?,s:{s:i,s:o,s:{s:s}}}", "jsonrpc", "2.0", "id", id, "error", "code",
                  code, "message", json_lossy(slice_str(text)), "data", "code", e->kind->code);
    AUTO_BUF struct buf line = {.max = MIB(2 * LONGEST_LINE_MIB)};
    json_write(&line, response);
    buf_append(&line, "\n", 1);
    print(buf_slice(&line));
}

/* Notes the connection, or with -1 forgets it. Returns whether the job is still wanted. */
static bool watch_connection(struct job *job, int fd)
{
    pthread_mutex_lock(&bridge.lock);
    fd_drop(&job->hang_up_fd);
    job->hang_up_fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    bool is_wanted = !job->is_cancelled;
    pthread_mutex_unlock(&bridge.lock);
    return is_wanted;
}

/* Only whole lines, since the answers of several jobs are interleaved. */
static int pass_answers_on(struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf line = {.max = MIB(LONGEST_LINE_MIB)};
    struct slice content, part;
    int more;
    while ((more = conn_read(conn, &content, e)) > 0) {
        while (content.len) {
            bool ends = slice_split(&content, '\n', &part);
            if (!buf_append(&line, part.ptr, part.len + ends))
                return err_set(e, &ERR_INTERNAL, "the daemon's answer is too long");
            if (ends && line.len > 1)
                print(buf_slice(&line));
            buf_consume(&line, ends ? line.len : 0);
        }
    }
    return more;
}

static int forward(struct job *job, struct conn *conn, struct err *e)
{
    const struct request request = {.method = "POST",
                                    .url = &bridge.url,
                                    .content_type = "application/json",
                                    .body = buf_slice(&job->line)};
    for (struct retry retry = {0};;) {
        if (conn_send(conn, &request, e) == 0 && watch_connection(job, conn->fd) &&
            conn_await(conn, e) == 0 && pass_answers_on(conn, e) == 0)
            return 0;
        if (!watch_connection(job, -1))
            return -1;
        if (job->is_tool_call && e->kind == &ERR_DAEMON_LOST && !conn->undelivered)
            return err_remedy(e, "The tool may have acted, so look before you call it again.");
        if (!retry_allows(&retry, e))
            return -1;
    }
}

static void job_free(struct job *job)
{
    buf_free(&job->line);
    json_decref(job->id);
    free(job);
}

static void *work(void *argument)
{
    struct job *job = argument;
    pthread_mutex_lock(&bridge.lock);
    AUTO_CONN struct conn conn =
        bridge.spare_count ? bridge.spare[--bridge.spare_count] : CONN_INIT;
    pthread_mutex_unlock(&bridge.lock);
    struct err e = {0};
    bool has_failed = forward(job, &conn, &e) < 0, is_wanted = watch_connection(job, -1);
    if (has_failed && is_wanted)
        print_refusal(job->id, REFUSED, &e);
    pthread_mutex_lock(&bridge.lock);
    if (!has_failed && is_wanted && bridge.spare_count < MOST_SPARE) {
        bridge.spare[bridge.spare_count++] = conn;
        conn = CONN_INIT;
    }
    LIST_REMOVE(job, link);
    job_free(job);
    bridge.job_count--;
    pthread_cond_signal(&bridge.job_ended);
    pthread_mutex_unlock(&bridge.lock);
    return NULL;
}

static int start_job(struct slice line, const json_t *message, struct err *e)
{
    if (bridge.job_count == MOST_AT_ONCE) {
        err_set(e, &ERR_LIMIT, "%d requests are in progress, which is the most", MOST_AT_ONCE);
        return err_remedy(e, "Wait for some of them, or cancel them.");
    }
    struct job *job = mem_zalloc(sizeof *job);
    *job = (struct job){.line.max = line.len,
                        .id = json_deep_copy(json_object_get(message, "id")),
                        .is_tool_call = field_is(message, "method", "tools/call"),
                        .hang_up_fd = -1};
    buf_append(&job->line, line.ptr, line.len);
    if (thread_start(work, job, e) < 0) {
        job_free(job);
        return -1;
    }
    LIST_INSERT_HEAD(&bridge.jobs, job, link);
    bridge.job_count++;
    return 0;
}

/* The daemon ends a call whose connection is closed. */
static void cancel(const json_t *id)
{
    struct job *job;
    LIST_FOREACH (job, &bridge.jobs, link) {
        if (!json_equal(job->id, id))
            continue;
        job->is_cancelled = true;
        if (job->hang_up_fd >= 0)
            shutdown(job->hang_up_fd, SHUT_RDWR);
    }
}

static void take_line(struct slice line)
{
    if (!line.len || slice_equals(line, "\r"))
        return;
    struct err e;
    AUTO_JSON json_t *message = json_parse(line, &e);
    if (!message) {
        print_refusal(NULL, PARSE_ERROR, &e);
        return;
    }
    json_t *id = json_object_get(message, "id");
    int status = 0;
    pthread_mutex_lock(&bridge.lock);
    /* The daemon has a use for no other notification. */
    if (id || !*field_text(message, "method"))
        status = start_job(line, message, &e);
    else if (field_is(message, "method", "notifications/cancelled"))
        cancel(json_object_get(json_object_get(message, "params"), "requestId"));
    pthread_mutex_unlock(&bridge.lock);
    if (status < 0)
        print_refusal(id, REFUSED, &e);
}

static void end_line(struct buf *line)
{
    struct err e;
    if (line->overflowed) {
        err_set(&e, &ERR_TOO_LARGE, "a line is longer than %d MiB", LONGEST_LINE_MIB);
        print_refusal(NULL, REFUSED, &e);
    } else {
        take_line(buf_slice(line));
    }
    buf_free(line);
}

/* A closed stdin asks us to leave, but a script may have closed it right after its requests. */
static void await_last_answers(void)
{
    int64_t end = clock_wall_ms() + LAST_ANSWERS_MS;
    const struct timespec deadline = {end / 1000, end % 1000 * 1000000};
    pthread_mutex_lock(&bridge.lock);
    while (bridge.job_count &&
           pthread_cond_timedwait(&bridge.job_ended, &bridge.lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&bridge.lock);
}

static void *read_lines(void *unused)
{
    AUTO_BUF struct buf chunk = {.max = KIB(64)};
    AUTO_BUF struct buf line = {.max = MIB(LONGEST_LINE_MIB)};
    for (;;) {
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = bridge.in_fd, .events = POLLIN}, 1, -1));
        ssize_t got = fd_read_into(bridge.in_fd, &chunk, chunk.max);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            break;
        for (struct slice rest = buf_slice(&chunk), part; rest.len;) {
            bool ends = slice_split(&rest, '\n', &part);
            buf_append(&line, part.ptr, part.len);
            if (ends)
                end_line(&line);
        }
        buf_consume(&chunk, chunk.len);
    }
    end_line(&line);
    await_last_answers();
    eventfd_write(bridge.done_fd, 1);
    return unused;
}

int bridge_start(const char *box_id, int done_fd, struct err *e)
{
    bridge.done_fd = done_fd;
    bridge.url = api_url("/mcp/");
    buf_printf(&bridge.url, "%s/lines", box_id);
    return thread_start(read_lines, NULL, e);
}
