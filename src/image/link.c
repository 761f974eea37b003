#include "image/link.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "loop/courier.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

enum { HEADER_SIZE = 5, PROGRESS_MS = 100 };

static int daemon_fd = -1;

static int given_up(struct err *e)
{
    return err_set(e, &ERR_CONFLICT, "the job was cancelled");
}

static int receive(struct buf *in, size_t len, int *fd, struct err *e)
{
    while (in->len < len) {
        AUTO_BUF struct buf part = {.max = min_u64(len - in->len, KIB(64))};
        AUTO_FDS struct packet_fds fds = {0};
        poll(&(struct pollfd){.fd = daemon_fd, .events = POLLIN}, 1, -1);
        ssize_t n = packet_receive(daemon_fd, &part, &fds);
        if (n == 0 || (n < 0 && errno != EAGAIN))
            return given_up(e);
        if (fds.count && *fd < 0)
            *fd = fd_take(&fds.fd[0]);
        if (n > 0)
            buf_append(in, part.data, part.len);
    }
    return 0;
}

json_t *link_take_request(int link_fd, int *fd, struct err *e)
{
    daemon_fd = link_fd;
    *fd = -1;
    AUTO_BUF struct buf in = {.max = COURIER_MAX_MESSAGE};
    if (receive(&in, HEADER_SIZE, fd, e) < 0)
        return NULL;
    struct slice header = buf_slice(&in);
    uint64_t len = 0;
    slice_take_uint(&header, 4, &len);
    buf_consume(&in, HEADER_SIZE);
    if (len > in.max) {
        err_set(e, &ERR_TOO_LARGE, "the request to the image helper is too large");
        return NULL;
    }
    return receive(&in, len, fd, e) < 0 ? NULL : json_parse(buf_slice(&in), e);
}

static void send_message(json_t *message)
{
    AUTO_BUF struct buf text = {.max = COURIER_MAX_MESSAGE};
    AUTO_BUF struct buf framed = {.max = HEADER_SIZE + COURIER_MAX_MESSAGE};
    json_write(&text, message);
    json_decref(message);
    buf_append_uint(&framed, 4, text.len);
    buf_append_uint(&framed, 1, false);
    buf_append(&framed, text.data, text.len);
    if (daemon_fd >= 0)
        fd_write_all(daemon_fd, framed.data, framed.len);
}

int link_progress(const char *what, uint64_t done, uint64_t total, struct err *e)
{
    static char last_what[128];
    static uint64_t last_done;
    static int64_t next_time;
    bool is_news = strncmp(what, last_what, sizeof last_what - 1) != 0 ||
                   (total && done == total && last_done != total);
    if (!is_news && clock_steady_ms() < next_time)
        return 0;
    snprintf(last_what, sizeof last_what, "%s", what);
    last_done = done;
    next_time = clock_steady_ms() + PROGRESS_MS;
    json_t *message = json_pack("{s:s,s:o,s:I}", "op", "progress", "what",
                                json_lossy(slice_str(what)), "done", (json_int_t)done);
    if (total)
        json_object_set_new(message, "total", json_integer((json_int_t)total));
    send_message(message);
    return link_wait(-1, 0, 0, e);
}

int link_wait(int fd, short events, int timeout_ms, struct err *e)
{
    struct pollfd watched[] = {{.fd = daemon_fd, .events = POLLRDHUP},
                               {.fd = fd, .events = events}};
    if (poll(watched, ARRAY_LEN(watched), timeout_ms) < 0 && errno != EINTR)
        return err_sys(e, "wait");
    return watched[0].revents ? given_up(e) : 0;
}

void link_finish(json_t *result, const struct err *e)
{
    json_t *message = result ? json_pack("{s:o}", "result", result) : json_from_err(e);
    json_object_set_new(message, "op", json_string("done"));
    send_message(message);
}
