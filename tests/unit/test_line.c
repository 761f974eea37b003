/* hutch-cluster's end of the line, against a pod that is honest and one that is not. */
#include "mock_pod.h"

#define SNAPSHOT "ba9876543210"

static int ask_to_start(struct launch_spec spec)
{
    int ours, link = new_link(&ours);
    strcpy(spec.id, BOX);
    spec.deadline = spec.deadline ? spec.deadline : clock_wall_ms() + HOURS(1);
    open_line(&mock.key);
    mock.asked[POD_START] = 0;
    line_start(mock.line, &spec, (struct line_facts){.needs_gvisor = spec.walls == WALLS_GVISOR},
               ours);
    return link;
}

static int start_box(struct packet_fds *channels)
{
    int link = ask_to_start((struct launch_spec){0});
    UNTIL(mock.asked[POD_START]);
    say(FRAME_CLOSE, mock.asked[POD_START], slice_str(""));
    assert_int_equal(msg_get_u64(hear(link, channels), LF_OP, 0), KEEPER_READY);
    assert_true(line_has_box(mock.line));
    return link;
}

/* Reads to the link's end. */
static struct err last_words(int link)
{
    struct err why = {0};
    for (struct slice m; (m = hear(link, NULL)).len;)
        if (msg_get_u64(m, LF_OP, 0) == KEEPER_LOST)
            why = error_in(m);
    assert_int_equal(line_state(mock.line), LINE_ENDED);
    return why;
}

static void pod_must_have_the_key_that_its_status_shows(void **state)
{
    const struct tls_key another_pods = new_key(&(struct tls_secret){0});
    open_line(&another_pods);
    UNTIL(mock.refused >= 2);
    assert_error(*line_trouble(mock.line), ERR_IO, "another key");
    assert_int_equal(line_state(mock.line), LINE_DIALLING);
    assert_int_equal(mock.admitted, 0);

    open_line(&mock.key);
    UNTIL(line_state(mock.line) == LINE_UP);
}

static void dialler_must_have_the_key_that_the_pod_was_given(void **state)
{
    mock.trusted = new_key(&(struct tls_secret){0});
    open_line(&mock.key);
    UNTIL(mock.refused >= 2);
    assert_int_equal(line_state(mock.line), LINE_DIALLING);
    assert_int_equal(mock.admitted, 0);

    mock.trusted = *identity_key();
    UNTIL(line_state(mock.line) == LINE_UP);
}

static void pass_some(int from, int to, struct slice *unsent, struct buf *arrived)
{
    ssize_t n = write(from, unsent->ptr, unsent->len);
    slice_take(unsent, n < 0 ? 0 : (size_t)n, &(struct slice){0});
    fd_read_into(to, arrived, KIB(100));
}

static void channel_loses_nothing_when_connections_break(void **state)
{
    AUTO_FDS struct packet_fds channels = {0};
    close(start_box(&channels));
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    AUTO_FD int guest = pair[1];
    duct_tap(&mock.duct, LANE_DOOR, pair[0]);
    fd_set_nonblocking(channels.fd[LANE_DOOR]);
    AUTO_BUF struct buf text = {.max = MIB(6)}, in = {.max = MIB(6)}, out = {.max = MIB(6)};
    for (uint64_t i = 0; buf_append_uint(&text, 4, i); i++)
        continue;
    struct slice inward = buf_slice(&text), outward = inward;
    for (size_t next_cut = KIB(700); in.len < text.len || out.len < text.len; turn()) {
        pass_some(channels.fd[LANE_DOOR], guest, &inward, &in);
        pass_some(guest, channels.fd[LANE_DOOR], &outward, &out);
        assert_int_not_equal(line_state(mock.line), LINE_ENDED);
        if (in.len > next_cut && mock.duct.tls) {
            shutdown(tls_socket(mock.duct.tls), SHUT_RDWR);
            next_cut += KIB(700);
        }
    }
    assert_true(mock.admitted > 2);
    assert_slice(buf_slice(&in), buf_slice(&text));
    assert_slice(buf_slice(&out), buf_slice(&text));
}

static void channel_that_nobody_reads_holds_up_only_itself(void **state)
{
    AUTO_FDS struct packet_fds channels = {0};
    AUTO_FD int link = start_box(&channels);
    struct buf *flood = &mock.duct.lanes.lane[LANE_CONTROL].out;
    memset(buf_reserve(flood, flood->max), 'x', flood->max);
    flood->len = flood->max;
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, LF_OP, KEEPER_SAMPLE);
    packet_send(link, buf_slice(&m), NULL);
    UNTIL(mock.asked[POD_SAMPLE] && mock.duct.lanes.lane[LANE_CONTROL].sent == LANE_WINDOW);
    say(FRAME_CLOSE, mock.asked[POD_SAMPLE], slice_str(""));
    assert_true(msg_get_u64(hear(link, NULL), LF_ASKED, 0));
    assert_true(flood->len > LANE_WINDOW);

    /* Now as if it had been given credit. */
    mock.duct.lanes.lane[LANE_CONTROL].sent = 0;
    task_wake(&mock.task);
    assert_error(last_words(link), ERR_GUEST, "broke the rules");
}

static void flood_of_usage_reaches_the_daemon_as_a_trickle(void **state)
{
    enum { REPORTS = 20000 };
    AUTO_FD int link = start_box(NULL);
    for (uint64_t count = 1; count <= REPORTS; count++) {
        AUTO_BUF struct buf m = {.max = 64};
        msg_put_u64(&m, LF_OOM_KILLS, count);
        msg_put_u64(&m, LF_USED_MEMORY, UINT64_MAX);
        msg_put_u64(&m, LF_ASKED, true);
        say(FRAME_REPLY, 0, buf_slice(&m));
    }
    size_t heard = 0;
    for (uint64_t count = 0; count < REPORTS; heard++) {
        struct slice m = hear(link, NULL);
        assert_false(msg_get_u64(m, LF_ASKED, true));
        assert_true(msg_get_u64(m, LF_USED_MEMORY, 0) <= INT64_MAX);
        count = msg_get_u64(m, LF_OOM_KILLS, 0);
    }
    assert_true(heard < REPORTS / 100);
}

static void garbage_ends_the_box(void **state)
{
    AUTO_FD int link = start_box(NULL);
    buf_printf(&mock.duct.lanes.lane[LANE_REQUESTS].out, "no frame");
    task_wake(&mock.task);
    assert_error(last_words(link), ERR_GUEST, "garbage");
    UNTIL(mock.asked[POD_END]);
}

static void last_words_are_only_text(void **state)
{
    AUTO_FD int link = start_box(NULL);
    AUTO_BUF struct buf m = {.max = KIB(2)};
    struct err claim;
    err_set(&claim, &ERR_BUDGET, "\033[2Jspent");
    msg_put_err(&m, &claim);
    say(FRAME_CLOSE, 0, buf_slice(&m));
    assert_error(last_words(link), ERR_INTERNAL, "\\x1b[2Jspent");
}

static void deadline_holds_for_a_pod_that_ignores_it(void **state)
{
    AUTO_FD int link = start_box(NULL);
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, LF_OP, KEEPER_RENEW);
    msg_put_u64(&m, LF_DEADLINE, (uint64_t)clock_wall_ms() + 50);
    packet_send(link, buf_slice(&m), NULL);
    assert_null(last_words(link).kind);
    UNTIL(mock.asked[POD_RENEW] && mock.asked[POD_END]);
}

static void gvisor_is_refused_if_the_pod_is_not_under_it(void **state)
{
    for (int is_under = 0; is_under <= 1; is_under++) {
        AUTO_FD int link = ask_to_start((struct launch_spec){.walls = WALLS_GVISOR});
        AUTO_BUF struct buf m = {.max = 64};
        msg_put_u64(&m, PF_GVISOR, (uint64_t)is_under);
        UNTIL(mock.asked[POD_START]);
        say(FRAME_CLOSE, mock.asked[POD_START], buf_slice(&m));
        assert_ptr_equal(error_in(hear(link, NULL)).kind, is_under ? NULL : &ERR_UNSUPPORTED);
    }
}

static struct err take_snapshot(struct slice block, size_t times)
{
    AUTO_BUF struct buf request = {.max = 64};
    msg_put_str(&request, LF_SNAPSHOT, SNAPSHOT);
    int ours;
    AUTO_FD int link = new_link(&ours);
    mock.asked[POD_SNAPSHOT] = 0;
    line_snapshot(mock.line, buf_slice(&request), ours);
    UNTIL(mock.asked[POD_SNAPSHOT]);
    for (size_t i = 0; i < times; i++)
        say(FRAME_DATA, mock.asked[POD_SNAPSHOT], block);
    say(FRAME_CLOSE, mock.asked[POD_SNAPSHOT], slice_str(""));
    return error_in(hear(link, NULL));
}

static void snapshot_is_capped_and_comes_back_as_it_was(void **state)
{
    static const uint8_t block[FRAME_MAX_DATA] = "no archive at all";
    close(start_box(NULL));
    assert_error(take_snapshot(slice_of(block, sizeof block), 300), ERR_TOO_LARGE, "is over");
    UNTIL(mock.cancelled == mock.asked[POD_SNAPSHOT]);
    assert_shell("test -z \"$(ls -A snapshots)\"");

    assert_null(take_snapshot(slice_of(block, sizeof block), 40).kind);
    const struct launch_spec fork = {.origin = ORIGIN_FORK, .snapshot = SNAPSHOT};
    close(ask_to_start(fork));
    UNTIL(mock.files_ended);
    assert_int_equal(mock.files.len, 40 * sizeof block);
    assert_memory_equal(mock.files.data + 39 * sizeof block, block, sizeof block);

    assert_shell("truncate -s -20 snapshots/" SNAPSHOT);
    AUTO_FD int link = ask_to_start(fork);
    assert_error(error_in(hear(link, NULL)), ERR_BAD_ARCHIVE, "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        mock_test(pod_must_have_the_key_that_its_status_shows),
        mock_test(dialler_must_have_the_key_that_the_pod_was_given),
        mock_test(channel_loses_nothing_when_connections_break),
        mock_test(channel_that_nobody_reads_holds_up_only_itself),
        mock_test(flood_of_usage_reaches_the_daemon_as_a_trickle),
        mock_test(garbage_ends_the_box),
        mock_test(last_words_are_only_text),
        mock_test(deadline_holds_for_a_pod_that_ignores_it),
        mock_test(gvisor_is_refused_if_the_pod_is_not_under_it),
        mock_test(snapshot_is_capped_and_comes_back_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
