/* The guest: PID 1 of every box. Under other names, the same file is a command's supervisor, the
 * box's sudo and a sandbox's steward. */
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/signals.h"
#include "guest/anew.h"
#include "guest/brand.h"
#include "guest/channel.h"
#include "guest/children.h"
#include "guest/copy_step.h"
#include "guest/door.h"
#include "guest/file_call.h"
#include "guest/in_pod.h"
#include "guest/job.h"
#include "guest/probe/probe.h"
#include "guest/process_ops.h"
#include "guest/settings.h"
#include "guest/steward/steward.h"
#include "guest/sudo.h"
#include "guest/tether.h"
#include "guest/worker.h"
#include "wire/guest.h"
#include "wire/msg.h"
#include "wire/pod.h"
#include "wire/steward.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static stream_opener *opener_for(uint8_t op)
{
    static stream_opener *const process_ops[] = {
        [GUEST_START] = process_op_start,       [GUEST_WAIT] = process_op_wait,
        [GUEST_OUTPUT] = process_op_output,     [GUEST_INPUT] = process_op_input,
        [GUEST_SIGNAL] = process_op_signal,     [GUEST_RESIZE] = process_op_resize,
        [GUEST_STOP_ALL] = process_op_stop_all,
    };
    if (op < ARRAY_LEN(process_ops))
        return process_ops[op];
    return file_op_find(op) ? worker_open : NULL;
}

static void begin_epoch(struct slice hello)
{
    streams_forget();
    channel_forget_unsent();
    AUTO_BUF struct buf answer = {.max = FRAME_MAX_PAYLOAD};
    msg_put(&answer, GF_NONCE, msg_get(hello, GF_NONCE));
    msg_put_u64(&answer, GF_PROTOCOL, GUEST_PROTOCOL);
    if (msg_get_u64(hello, GF_ANEW, 0))
        anew_begin(hello, &answer);
    settings_take(hello);
    channel_send((struct frame){.type = FRAME_HELLO, .payload = buf_slice(&answer)});
}

static void receive(const struct frame *frame)
{
    if (frame->type == FRAME_HELLO)
        begin_epoch(frame->payload);
    else if (frame->type == FRAME_OPEN && settings()->known)
        streams_open(frame, opener_for(frame->lane));
    else
        streams_receive(frame);
}

static int set_up(void)
{
    static const int channels[] = {GUEST_CONTROL_FD, GUEST_DOOR_FD};
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || chdir("/") < 0)
        return -1;
    fd_close_others(channels, ARRAY_LEN(channels));
    if (fcntl(GUEST_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0)
        return -1;
    int door_fd = fcntl(GUEST_DOOR_FD, F_SETFD, FD_CLOEXEC) < 0 ? -1 : GUEST_DOOR_FD;
    umask(022);
    signals_restore_defaults();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (loop_init() < 0 || children_init(jobs_orphan_ended) < 0 || sudo_server_init() < 0 ||
        door_init(door_fd) < 0)
        return -1;
    /* Beside the greeting; or ahead of it, in a spare box or a microVM's template. */
    tether_make_spare();
    return channel_init(GUEST_CONTROL_FD, receive);
}

int main(int argc, char **argv)
{
    const char *name = argc > 0 ? basename(argv[0]) : "";
    if (strcmp(name, "sudo") == 0)
        return sudo_client_main(argv);
    if (strcmp(name, SUPERVISOR_NAME) == 0)
        return supervisor_main();
    dir_test_kernel();
    if (argc > 1 && strcmp(argv[1], COPY_STEP_OPTION) == 0)
        _exit(copy_step_main(argv + 2));
    if (argc > 1 && strcmp(argv[1], PROBE_OPTION) == 0)
        _exit(probe_main(argv + 2));
    /* Anywhere else, stopping "every process in the box" would reach all of the caller's. */
    if (argc > 1 && strcmp(argv[1], POD_GUEST_OPTION) == 0 ? in_pod_begin() < 0 : getpid() != 1) {
        fputs("hutch-guest: this runs only as PID 1 of a box. Use `hutch run`.\n", stderr);
        return EXIT_FAILURE;
    }
    if (argc > 1 && strcmp(argv[1], STEWARD_OPTION) == 0)
        return steward_main(argv[2]);
    if (set_up() < 0) {
        perror("hutch-guest: cannot start");
        return EXIT_FAILURE;
    }
    for (;;) {
        bool is_busy = streams_pump();
        is_busy |= door_pump();
        loop_turn(!is_busy);
    }
}
