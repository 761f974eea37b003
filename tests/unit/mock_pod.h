/* mock_pod.h: a pod on loopback that says what a test tells it to, and our line to it. */
#pragma once

#include "support.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/packet.h"
#include "base/random.h"
#include "cluster/line/identity.h"
#include "cluster/line/line.h"
#include "duct/duct.h"
#include "wire/msg.h"
#include "wire/pod.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <unistd.h>

#define BOX "0123456789ab"

enum { DISK_LIMIT = 1024 * 1024 };

static struct {
    struct task task, owner, heartbeat;
    char address[INET_ADDRSTRLEN];
    int listen_fd;
    struct watch knocked;
    SSL_CTX *identity;
    struct tls_key key, trusted;
    struct tls *visitor;
    struct duct duct;
    unsigned admitted, refused;
    uint32_t asked[POD_END + 1], cancelled; /* the last stream of each */
    struct buf files;
    bool files_ended;
    struct line *line;
} mock;

static void do_nothing(void *unused)
{
}

static void mock_step(void *unused)
{
    struct err e;
    int fd = accept4(mock.listen_fd, NULL, NULL, SOCK_NONBLOCK);
    if (fd >= 0) {
        tls_drop(&mock.visitor);
        mock.visitor = tls_open(mock.identity, fd, false, &mock.trusted, &mock.task);
    }
    int outcome = mock.visitor ? tls_shake(mock.visitor, &e) : 0;
    mock.admitted += outcome > 0;
    mock.refused += outcome < 0;
    if (outcome > 0)
        duct_attach(&mock.duct, &mock.visitor);
    if (outcome < 0)
        tls_drop(&mock.visitor);
    duct_receive(&mock.duct, &e);
    for (struct frame frame; duct_next(&mock.duct, &frame) > 0;) {
        if (frame.type == FRAME_OPEN)
            mock.asked[frame.lane] = frame.stream;
        if (frame.type == FRAME_DATA)
            buf_append(&mock.files, frame.payload.ptr, frame.payload.len);
        if (frame.type == FRAME_CANCEL)
            mock.cancelled = frame.stream;
        mock.files_ended |= frame.type == FRAME_EOF;
    }
    duct_send(&mock.duct, &e);
}

static void turn(void)
{
    task_wake_in(&mock.heartbeat, 5);
    event_base_loop(loop_base(), EVLOOP_ONCE);
}

#define UNTIL(condition)                                                                           \
    for (int64_t give_up = clock_steady_ms() + SECONDS(60); !(condition); turn())                  \
    assert_true(clock_steady_ms() < give_up)

static struct tls_key new_key(struct tls_secret *secret)
{
    struct tls_key key;
    random_bytes(secret, sizeof *secret);
    assert_int_equal(tls_key_of(secret, &key, &(struct err){0}), 0);
    return key;
}

static int mock_enter(void **state)
{
    struct err e;
    struct tls_secret secret;
    memset(&mock, 0, sizeof mock);
    AUTO_FD int here = scratch_enter(state) < 0 ? -1 : open(".", O_RDONLY);
    assert_int_equal(lines_init(here, &e), 0);
    mock.key = new_key(&secret);
    mock.identity = tls_identity(&secret, &e);
    mock.trusted = *identity_key();
    mock.files.max = MIB(64);
    /* The port is fixed, so each test has a loopback address of its own. */
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_port = htons(POD_PORT)};
    random_bytes(&at.sin_addr, sizeof at.sin_addr);
    at.sin_addr.s_addr = htonl(0x7f800002 | (at.sin_addr.s_addr & 0x7ffffe));
    inet_ntop(AF_INET, &at.sin_addr, mock.address, sizeof mock.address);
    mock.listen_fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(mock.listen_fd, (struct sockaddr *)&at, sizeof at), 0);
    assert_int_equal(listen(mock.listen_fd, 8), 0);
    task_init(&mock.task, mock_step, NULL);
    task_init(&mock.owner, do_nothing, NULL);
    task_init(&mock.heartbeat, do_nothing, NULL);
    watch_init(&mock.knocked, mock.listen_fd, EV_READ, &mock.task);
    watch_enable(&mock.knocked, true);
    duct_init(&mock.duct, false, &mock.task);
    return 0;
}

static int mock_leave(void **state)
{
    line_close(mock.line);
    duct_close(&mock.duct);
    tls_drop(&mock.visitor);
    watch_drop(&mock.knocked);
    fd_drop(&mock.listen_fd);
    task_drop(&mock.task);
    task_drop(&mock.owner);
    task_drop(&mock.heartbeat);
    buf_free(&mock.files);
    SSL_CTX_free(mock.identity);
    SSL_CTX_free(identity_for_tls());
    return scratch_leave(state);
}

#define mock_test(test) cmocka_unit_test_setup_teardown(test, mock_enter, mock_leave)

/* As if the kubelet had reported that key. */
static void open_line(const struct tls_key *reported)
{
    struct err e;
    AUTO_JSON json_t *shape = json_pack("{s:i}", "disk", DISK_LIMIT);
    AUTO_JSON json_t *pod = line_pod_json(shape, &e);
    assert_false(line_can_open(pod));
    json_object_set_new(pod, "status",
                        json_pack("{s:s,s:[{s:s,s:{s:{s:s}}}]}", "podIP", mock.address,
                                  "initContainerStatuses", "name", LINE_DELIVER_CONTAINER, "state",
                                  "terminated", "message", reported->text));
    assert_true(line_can_open(pod));
    line_close(mock.line);
    mock.line = line_open(pod, &mock.owner, &e);
    assert_non_null(mock.line);
}

static void say(enum frame_type type, uint32_t stream, struct slice payload)
{
    UNTIL(duct_has_room(&mock.duct) || line_state(mock.line) == LINE_ENDED);
    duct_put(&mock.duct, (struct frame){type, 0, stream, payload});
    task_wake(&mock.task);
}

/* Returns the daemon's end. */
static int new_link(int *ours)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair), 0);
    *ours = pair[1];
    return pair[0];
}

/* Empty once the link has closed. It lasts until the next call. */
static struct slice hear(int link, struct packet_fds *fds)
{
    static struct buf message = {.max = LAUNCHER_MAX_MESSAGE};
    ssize_t n;
    UNTIL((n = packet_receive(link, &message, fds)) >= 0 || errno != EAGAIN);
    return slice_of(message.data, n < 0 ? 0 : (size_t)n);
}

static struct err error_in(struct slice message)
{
    struct err e = {0};
    msg_get_err(message, &e);
    return e;
}
