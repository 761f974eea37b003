#include "guest/command.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "guest/blame.h"
#include "guest/children.h"
#include "guest/launch.h"
#include "guest/plumbing.h"
#include "guest/relay.h"
#include "guest/settings.h"
#include "guest/shell.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    KEPT_RECORDS = 1024,
    DRAIN_MS = 100,
    DOOR_POLL_MS = 2,
    DELIVERY_MS = 10000,
    LEAP_MS = 100,
    GREETING_MS = 1000
};

static const uint64_t NO_NUMBER = UINT64_MAX;

/* Finished commands are in the order in which they finished. */
static TAILQ_HEAD(command_list, command) commands = TAILQ_HEAD_INITIALIZER(commands);
static size_t unfinished_count, finished_count;
static uint64_t highest_number;

static void command_free(struct command *c)
{
    TAILQ_REMOVE(&commands, c, link);
    if (c->phase == COMMAND_FINISHED)
        finished_count--;
    else
        unfinished_count--;
    if (c->job)
        job_release(c->job);
    shell_run_free(c->shell);
    input_close(&c->input);
    output_free(&c->output);
    blame_forget(&c->denials);
    footprint_free(&c->footprint);
    fd_drop(&c->terminal);
    timer_stop(&c->wake);
    timer_stop(&c->deadline);
    free(c);
}

static bool is_only_a_record(const struct command *c)
{
    return c->phase == COMMAND_FINISHED && !c->job && !output_is_open(&c->output) &&
           TAILQ_EMPTY(&c->watchers) && TAILQ_EMPTY(&c->output.readers) &&
           TAILQ_EMPTY(&c->input.writers);
}

static void forget_old_records(void)
{
    size_t excess = finished_count > KEPT_RECORDS ? finished_count - KEPT_RECORDS : 0;
    for (struct command *c = TAILQ_FIRST(&commands), *next; c && excess; c = next) {
        next = TAILQ_NEXT(c, link);
        excess -= c->phase == COMMAND_FINISHED;
        if (is_only_a_record(c))
            command_free(c);
    }
}

static void abandon(struct command *c)
{
    stream_group_fail(&c->watchers, &c->job->failure);
    stream_group_fail(&c->output.readers, &c->job->failure);
    stream_group_fail(&c->input.writers, &c->job->failure);
    command_free(c);
}

static void begin_draining(struct command *c)
{
    c->phase = COMMAND_DRAINING;
    c->status = c->job->status;
    c->peak_memory = c->job->peak_memory;
    c->duration = clock_steady_ms() - c->started_at;
    if (c->shell) {
        c->shell_restarted = c->timed_out || !WIFEXITED(c->status) || !shell_run_commit(c->shell);
        shell_run_free(c->shell);
        c->shell = NULL;
    }
    fd_drop(&c->terminal);
    output_take_pending(&c->output);
    timer_start(&c->deadline, DRAIN_MS);
}

static void finish(struct command *c)
{
    c->phase = COMMAND_FINISHED;
    timer_stop(&c->deadline);
    output_take_pending(&c->output);
    output_seal(&c->output);
    footprint_end(&c->footprint);
    input_close(&c->input);
    TAILQ_REMOVE(&commands, c, link);
    TAILQ_INSERT_TAIL(&commands, c, link);
    unfinished_count--;
    finished_count++;
}

/* A program can connect and exit before the gate has judged it, and its exit must tell. And its box
 * may end with it, so what it wrote last must be out by then. */
static void finish_after_door(struct command *c)
{
    int64_t ended_at = c->started_at + c->duration;
    bool may_deliver =
        !c->timed_out && WIFEXITED(c->status) && clock_steady_ms() < ended_at + DELIVERY_MS;
    if (relays_await_verdict(c->started_at, ended_at) ||
        (may_deliver && relays_await_delivery(c->started_at, ended_at)))
        timer_start(&c->wake, DOOR_POLL_MS);
    else
        finish(c);
}

static void advance(void *command)
{
    struct command *c = command;
    if (c->phase == COMMAND_STARTING && c->job->state == JOB_FAILED) {
        abandon(c);
        return;
    }
    if (c->phase == COMMAND_STARTING && c->job->state != JOB_STARTING) {
        c->phase = COMMAND_RUNNING;
        c->pid = c->job->pid;
    }
    if (c->phase == COMMAND_RUNNING && c->job->state == JOB_EXITED &&
        (!c->timed_out || job_is_gone(c->job)))
        begin_draining(c);
    if (c->phase == COMMAND_DRAINING && (!output_is_open(&c->output) || !c->deadline.armed))
        finish_after_door(c);
    if (c->phase == COMMAND_FINISHED && c->job && job_is_gone(c->job)) {
        job_release(c->job);
        c->job = NULL;
    }
    stream_group_wake(&c->watchers);
    forget_old_records();
}

static void on_deadline(void *command)
{
    struct command *c = command;
    /* Under gVisor the clock leaps by the age of a snapshot, and the greeting that makes up for
     * that is still on its way. */
    if (settings()->is_restorable && c->phase < COMMAND_DRAINING &&
        clock_steady_ms() - c->deadline.due > LEAP_MS && !c->was_reprieved) {
        c->was_reprieved = true;
        timer_start(&c->deadline, GREETING_MS);
        return;
    }
    if (c->phase < COMMAND_DRAINING && c->job->state != JOB_EXITED) {
        c->timed_out = true;
        job_terminate(c->job);
    }
    advance(c);
}

static struct command *find(uint64_t number)
{
    struct command *c = number > highest_number ? NULL : TAILQ_LAST(&commands, command_list);
    while (c && c->number != number)
        c = TAILQ_PREV(c, command_list, link);
    return c;
}

struct command *command_find(struct slice request, struct err *e)
{
    uint64_t number = msg_get_u64(request, GF_PROCESS, 0);
    struct command *c = find(number);
    if (!c)
        err_set(e, &ERR_NO_PROCESS, "the box has no process %" PRIu64, number);
    return c;
}

struct command *command_after(const struct command *c)
{
    return c ? TAILQ_NEXT(c, link) : TAILQ_FIRST(&commands);
}

void command_hand_over(struct command *c, struct slice keep)
{
    c->number = msg_get_u64(keep, GF_TARGET, NO_NUMBER);
    output_stop_waiting(&c->output);
    if (c->number == NO_NUMBER)
        return;
    highest_number = max_u64(highest_number, c->number);
    if (c->phase >= COMMAND_DRAINING)
        return;
    uint64_t elapsed = min_u64(msg_get_u64(keep, GF_DURATION, 0), INT64_MAX / 2);
    uint64_t timeout = min_u64(msg_get_u64(keep, GF_TIMEOUT, 0), INT64_MAX / 2);
    c->started_at = clock_steady_ms() - (int64_t)elapsed;
    c->was_reprieved = false;
    if (timeout && !c->timed_out)
        timer_start(&c->deadline, timeout > elapsed ? (int64_t)(timeout - elapsed) : 1);
}

size_t commands_unfinished(void)
{
    return unfinished_count;
}

int command_terminal_size(struct slice request, struct winsize *out, struct err *e)
{
    uint64_t rows = msg_get_u64(request, GF_ROWS, 0), cols = msg_get_u64(request, GF_COLS, 0);
    if (!rows || !cols || rows > UINT16_MAX || cols > UINT16_MAX)
        return err_set(e, &ERR_INVALID, "a terminal has 1 to %d rows and columns", UINT16_MAX);
    *out = (struct winsize){.ws_row = (uint16_t)rows, .ws_col = (uint16_t)cols};
    return 0;
}

static int admit(struct slice request, struct err *e)
{
    uint64_t number = msg_get_u64(request, GF_PROCESS, 0);
    if (!msg_has(request, GF_PROCESS) || msg_has(request, GF_ARG) == msg_has(request, GF_COMMAND))
        return err_set(e, &ERR_INVALID, "a command needs a number, and arguments or shell text");
    if (msg_has(request, GF_SHELL) && !msg_has(request, GF_COMMAND))
        return err_set(e, &ERR_INVALID, "a persistent shell takes shell text, not arguments");
    if (find(number))
        return err_set(e, &ERR_CONFLICT, "the box already has a process %" PRIu64, number);
    if (unfinished_count >= GUEST_MAX_RUNNING) {
        err_set(e, &ERR_LIMIT, "the box is already running %d commands", GUEST_MAX_RUNNING);
        return err_remedy(e, "Wait for one to end, or end one with `hutch kill`.");
    }
    return 0;
}

static int prepare(struct command *c, struct slice request, struct parcel *launch,
                   struct plumbing *ends, struct err *e)
{
    struct user user;
    struct winsize size = {0};
    bool terminal = msg_has(request, GF_ROWS) || msg_has(request, GF_COLS);
    if (user_of_request(request, &user, e) < 0 ||
        (terminal && command_terminal_size(request, &size, e) < 0) ||
        launch_put_context(launch, request, &user, terminal, e) < 0 ||
        launch_put_cwd(launch, request, e) < 0)
        return -1;
    if ((terminal ? plumbing_make_terminal(ends, launch, size, user.uid)
                  : plumbing_make_pipes(ends, launch, msg_get_u64(request, GF_STDIN, 0))) < 0)
        return child_explain_failure(errno, e);
    if (msg_has(request, GF_ARG))
        return launch_put_arguments(launch, request, e);
    if (!msg_has(request, GF_SHELL))
        return launch_put_shell_text(launch, user_default_shell(), msg_get(request, GF_COMMAND),
                                     NULL, e);
    c->shell = shell_run_new(launch, request, user.uid, terminal, e);
    return c->shell ? 0 : -1;
}

struct command *command_start(struct slice request, struct err *e)
{
    if (admit(request, e) < 0)
        return NULL;
    struct command *c = mem_zalloc(sizeof *c);
    c->number = msg_get_u64(request, GF_PROCESS, 0);
    c->started_at = clock_steady_ms();
    c->wake = (struct timer){.fire = advance, .owner = c};
    c->deadline = (struct timer){.fire = on_deadline, .owner = c};
    TAILQ_INIT(&c->watchers);

    AUTO_PARCEL struct parcel launch = PARCEL_INIT;
    struct plumbing ends = PLUMBING_INIT;
    if (prepare(c, request, &launch, &ends, e) == 0) {
        footprint_begin(&c->footprint, request);
        c->job = job_start(&launch, &c->wake, e);
    }
    if (!c->job) {
        plumbing_close(&ends);
        footprint_free(&c->footprint);
        shell_run_free(c->shell);
        free(c);
        return NULL;
    }
    c->terminal = ends.terminal;
    input_init(&c->input, ends.input, ends.terminal >= 0);
    c->input.job = &c->job;
    output_init(&c->output, ends.output, msg_get_u64(request, GF_LOSSLESS, 0), &c->wake);
    uint64_t timeout = msg_get_u64(request, GF_TIMEOUT, 0);
    if (timeout)
        timer_start(&c->deadline, (int64_t)min_u64(timeout, INT64_MAX / 2));
    TAILQ_INSERT_TAIL(&commands, c, link);
    unfinished_count++;
    highest_number = max_u64(highest_number, c->number);
    return c;
}
