/* QMP: one JSON object a line, of which answers have our id and events have none. */
#include "warden/qemu.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "json/json.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

/* Stopping waits for the disk. */
static const int64_t PATIENCE = SECONDS(60);

static int monitor_fd = -1;
static struct buf received = {.max = KIB(64)};
static int last_id;
static bool stopped;

static int send_command(const char *command, const char *arguments)
{
    AUTO_FREE char *line = mem_format("{\"execute\":\"%s\",\"arguments\":%s,\"id\":%d}\n", command,
                                      arguments, ++last_id);
    return send(monitor_fd, line, strlen(line), 0) == (ssize_t)strlen(line) ? 0 : -1;
}

int qemu_monitor_open(struct err *e)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return err_sys(e, "make QEMU's monitor");
    monitor_fd = ends[0];
    AUTO_FD int theirs = ends[1];
    /* Nobody waits for this answer. */
    if (send_command("qmp_capabilities", "{}") < 0)
        return err_sys(e, "greet QEMU");
    return fd_take(&theirs);
}

void qemu_monitor_close(void)
{
    fd_drop(&monitor_fd);
    buf_free(&received);
    stopped = false;
}

/* Reads once, and returns the answer to the last command if that has come. */
static json_t *hear(void)
{
    if (fd_read_into(monitor_fd, &received, KIB(16)) < 0 && errno == ENOBUFS)
        buf_free(&received);
    json_t *answer = NULL;
    for (struct slice rest = buf_slice(&received), line; slice_split(&rest, '\n', &line);) {
        struct err ignored;
        AUTO_JSON json_t *message = json_parse(line, &ignored);
        const char *event = json_text_at(message, "event", "");
        if (strcmp(event, "STOP") == 0 || strcmp(event, "RESUME") == 0)
            stopped = strcmp(event, "STOP") == 0;
        if (!answer && json_integer_at(message, "id") == last_id)
            answer = json_incref(message);
        buf_consume(&received, received.len - rest.len);
    }
    return answer;
}

int qemu_monitor_ask(struct sandbox *s, const char *command, const char *arguments, struct err *e)
{
    int64_t deadline = clock_steady_ms() + PATIENCE;
    bool sent = send_command(command, arguments) == 0;
    while (sent && clock_steady_ms() < deadline) {
        if (sandbox_wait(s, monitor_fd, POLLIN, deadline, e) < 0)
            return -1;
        AUTO_JSON json_t *answer = hear();
        if (!answer)
            continue;
        const json_t *error = json_object_get(answer, "error");
        return error ? sandbox_fail(s, e, "QEMU refused '%s': %.200s", command,
                                    json_text_at(error, "desc", ""))
                     : 0;
    }
    return sandbox_fail(s, e, "QEMU did not answer '%s' in time", command);
}

bool qemu_monitor_saw_stop(void)
{
    json_decref(hear());
    return stopped;
}
