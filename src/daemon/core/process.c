#include "daemon/core/process.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/backstop.h"
#include "daemon/core/events.h"
#include "daemon/core/result.h"
#include "daemon/core/timeline/footprint.h"
#include "daemon/core/timeline/journal.h"

#include <signal.h>
#include <stdlib.h>

enum { KEPT_RECORDS = 4096 };

/* Past a timeout, the guest has this long to end the command before the host does; and then this
 * long to report it before the host gives the result itself. */
static const int64_t TIMEOUT_GRACE = GUEST_KILL_GRACE_MS + SECONDS(1);
static const int64_t TIMEOUT_PATIENCE = SECONDS(5);
static const int64_t REPORT_PATIENCE = SECONDS(2);

static void save(const struct process *p)
{
    AUTO_JSON json_t *record = json_pack(
        "{s:I,s:O,s:b,s:b,s:I,s:I,s:I,s:I,s:O?,s:I,s:I}", "id", (json_int_t)p->id, "command",
        p->summary, "tty", p->tty, "stdin", p->stdin_open, "pid", (json_int_t)p->pid, "started_at",
        (json_int_t)p->started_at, "timeout", (json_int_t)p->timeout, "oom_kills_before",
        (json_int_t)p->oom_kills_before, "result", p->result, "stdout_end",
        (json_int_t)p->output_end[0], "stderr_end", (json_int_t)p->output_end[1]);
    json_object_set_new(record, "tree_pid", json_integer((json_int_t)p->tree_pid));
    json_object_set(record, "tag", p->tag);
    json_object_set(record, "footprint", p->footprint);
    json_object_set_new(record, "run", json_integer(p->run));
    store_put_process(p->box->id, p->id, !p->result, record);
}

static struct process *find_running(const struct box *box, uint64_t id)
{
    struct process *p = LIST_FIRST(&box->processes);
    while (p && p->id != id)
        p = LIST_NEXT(p, link);
    return p;
}

static struct process *from_record(struct box *box, const json_t *record)
{
    struct process *p = find_running(box, (uint64_t)json_integer_at(record, "id"));
    if (p)
        return process_reference(p);
    json_t *result = json_object_get(record, "result");
    p = mem_zalloc(sizeof *p);
    *p = (struct process){
        .references = 1,
        .box = box_reference(box),
        .id = (uint32_t)json_integer_at(record, "id"),
        .run = (uint32_t)json_integer_at(record, "run"),
        .summary = json_incref(json_object_get(record, "command")),
        .tag = json_incref(json_object_get(record, "tag")),
        .footprint = json_incref(json_object_get(record, "footprint")),
        .tty = json_is_true(json_object_get(record, "tty")),
        .stdin_open = json_is_true(json_object_get(record, "stdin")),
        .pid = (uint64_t)json_integer_at(record, "pid"),
        .tree_pid = (uint64_t)json_integer_at(record, "tree_pid"),
        .started_at = json_integer_at(record, "started_at"),
        .timeout = json_integer_at(record, "timeout"),
        .oom_kills_before = (uint64_t)json_integer_at(record, "oom_kills_before"),
        .result = json_is_object(result) ? json_incref(result) : NULL,
        .output_end = {(uint64_t)json_integer_at(record, "stdout_end"),
                       (uint64_t)json_integer_at(record, "stderr_end")},
        .started = true,
    };
    return p;
}

/* Drops the list's reference, which may be the last. */
static void retire(struct process *p)
{
    stream_release(&p->stream);
    ticket_drop(&p->last_report);
    listener_drop(&p->box_changed);
    task_drop(&p->task);
    LIST_REMOVE(p, link);
    bell_ring(&p->changed);
    task_wake(&p->box->task);
    process_drop(&p);
}

static void finish(struct process *p, json_t *result)
{
    gate_listen();
    p->result = result;
    p->started = true;
    save(p);
    json_t *data = json_object();
    static const char *const shown[] = {"process", "exit_code", "reason", "duration_ms"};
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        json_object_set(data, shown[i], json_object_get(result, shown[i]));
    events_add(p->box, "command.ended", json_text_at(result, "source", SOURCE_GUEST), data);
    retire(p);
}

static void finish_with_exit(struct process *p)
{
    struct slice exit = buf_slice(&p->stream->result);
    p->output_end[0] = msg_get_u64(exit, GF_STDOUT_AT, 0) & INT64_MAX;
    p->output_end[1] = msg_get_u64(exit, GF_STDERR_AT, 0) & INT64_MAX;
    if (!msg_get_u64(exit, GF_SHELL_RESTARTED, 0))
        environment_note_shell(&p->box->door, &p->shell);
    p->footprint = footprint_hear(p, exit);
    finish(p, result_of_exit(p, exit));
}

static void refuse(struct process *p, const struct err *why)
{
    p->refusal = *why;
    store_delete_process(p->box->id, p->id);
    events_add(p->box, "command.ended", SOURCE_GUEST,
               json_pack("{s:I,s:s}", "process", (json_int_t)p->id, "error", why->kind->code));
    retire(p);
}

/* So that whoever has the result finds the command's connections among the events. */
static void ask_for_report(struct process *p)
{
    if (!grants_have_rules(&p->box->door.grants) &&
        !msg_has(buf_slice(&p->stream->result), GF_DENIAL))
        return;
    gate_send(json_pack("{s:s,s:s}", "op", "sync", "box", p->box->id), -1, &p->last_report,
              &p->task);
    p->report_overdue_at = clock_steady_ms() + REPORT_PATIENCE;
}

static bool awaits_report(struct process *p)
{
    int64_t left = p->report_overdue_at - clock_steady_ms();
    if (p->last_report.state != TICKET_WAITING || left <= 0)
        return false;
    task_wake_in(&p->task, left);
    return true;
}

/* The reason may be a limit, so the host looks at the box before it gives a result. */
static void await_sample(struct process *p)
{
    struct machine *machine = p->box->machine;
    if (!p->wanted_sample) {
        bool failed = msg_get_u64(buf_slice(&p->stream->result), GF_EXIT_CODE, 1) != 0;
        p->wanted_sample = machine_sample(machine, failed);
        bell_listen(&p->box->changed, &p->box_changed, &p->task);
        ask_for_report(p);
    } else if (machine->samples_taken >= p->wanted_sample &&
               p->box->usage.oom_kills == machine->usage.oom_kills && !awaits_report(p)) {
        finish_with_exit(p);
    }
}

static void expect_end_within(struct process *p, int64_t ms)
{
    p->overdue_at = clock_steady_ms() + (ms > 0 ? ms : 0) + TIMEOUT_GRACE;
    task_wake_in(&p->task, p->overdue_at - clock_steady_ms());
}

static void check_timeout(struct process *p)
{
    /* A frozen guest enforces the timeout when it runs again, and its grace starts then. */
    if (box_is_frozen(p->box)) {
        p->overdue_at = (int64_t)max_u64(p->overdue_at, clock_steady_ms() + 2 * TIMEOUT_GRACE);
        task_wake_in(&p->task, TIMEOUT_GRACE / 2);
        return;
    }
    int64_t late = clock_steady_ms() - p->overdue_at;
    if (late >= TIMEOUT_PATIENCE) {
        process_abandon(p);
        p->box->unanswered_stream = p->stream ? p->stream->id : 0;
        finish(p, result_of_silence(p));
        return;
    }
    if (late >= 0 && p->tree_pid && !p->overdue) {
        p->overdue = true;
        backstop_kill(p->box, p->stream, p->tree_pid);
    }
    task_wake_in(&p->task, late < 0 ? -late : TIMEOUT_PATIENCE - late);
}

static void process_step(void *context)
{
    struct process *p = context;
    struct stream *s = p->stream;
    if (!s || s->lost) /* the box is ending, and will settle it */
        return;
    if (s->replied && !p->started) {
        p->started = true;
        p->pid = msg_get_u64(buf_slice(&s->reply), GF_PID, 0) & INT32_MAX;
        p->tree_pid = msg_get_u64(buf_slice(&s->reply), GF_TREE_PID, 0) & INT32_MAX;
        if (p->timeout)
            expect_end_within(p, p->timeout);
        bell_ring(&p->changed);
        task_wake(&p->box->task);
        if (!s->closed)
            save(p);
    }
    struct err e;
    if (!s->closed) {
        if (p->timeout)
            check_timeout(p);
    } else if (msg_get_err(buf_slice(&s->result), &e) == 0) {
        await_sample(p);
    } else if (p->started) {
        /* The last daemon stored this start, and died before the guest had heard of it. */
        if (p->id == BOX_MAIN_PROCESS && !p->pid && e.kind == &ERR_NO_PROCESS &&
            box_has_setting(p->box, "main") && !box_has_setting(p->box, "ephemeral") &&
            !box_has_setting(p->box, "end_with_main"))
            p->box->main_is_due = true;
        finish(p, result_of_loss(p, e.cause));
    } else {
        refuse(p, &e);
    }
}

static int begin_following(struct process *p, enum guest_op op, struct slice fields, struct err *e)
{
    task_init(&p->task, process_step, process_reference(p));
    LIST_INSERT_HEAD(&p->box->processes, p, link);
    p->stream = process_call(p, op, fields, &p->task, e);
    if (p->timeout)
        expect_end_within(p, p->started_at + p->timeout - clock_wall_ms());
    return p->stream ? 0 : -1;
}

static struct process *start(struct box *box, uint32_t id, const struct command *command,
                             struct err *e)
{
    AUTO_BUF struct buf fields = {.max = command->fields.max};
    struct shell_note shell;
    if (environment_add(&box->door, command, &fields, &shell, e) < 0 ||
        footprint_ask(box, &fields, e) < 0)
        return NULL;
    struct process *p = mem_zalloc(sizeof *p);
    *p = (struct process){
        .references = 1,
        .box = box_reference(box),
        .id = id,
        .run = box->runs,
        .summary = json_incref(command->summary),
        .tag = json_incref(command->tag),
        .tty = command->tty,
        .stdin_open = command->stdin_open,
        .started_at = clock_wall_ms(),
        .timeout = command->timeout,
        .oom_kills_before = box->usage.oom_kills,
        .shell = shell,
    };
    box->last_process = (uint32_t)max_u64(box->last_process, id);
    save(p);
    if (p->id % KEPT_RECORDS == 0)
        store_forget_processes(box->id, BOX_MAIN_PROCESS + 1, p->id - KEPT_RECORDS);
    events_add_traced(box, "command.started", &command->trace,
                      json_pack("{s:I,s:O,s:O*}", "process", (json_int_t)p->id, "command",
                                p->summary, "user", command->user));
    journal_command(p, command->request);
    /* Nothing runs that is not on record. */
    if (store_commit(e) < 0) {
        process_drop(&p);
    } else if (begin_following(p, GUEST_START, buf_slice(&fields), e) < 0) {
        refuse(p, e);
        process_drop(&p);
    }
    return p;
}

struct process *process_start(struct box *box, const struct command *command, struct err *e)
{
    return start(box, box->last_process + 1, command, e);
}

struct process *process_start_main(struct box *box, const struct command *command, struct err *e)
{
    return start(box, BOX_MAIN_PROCESS, command, e);
}

struct process *process_inherit(struct box *box, const json_t *record)
{
    struct process *p = from_record(box, record);
    if (p->references > 1) /* an imported snapshot may list a number twice */
        return p;
    p->run = box->runs;
    save(p);
    events_add(box, "command.started", SOURCE_HOST,
               json_pack("{s:I,s:O,s:b}", "process", (json_int_t)p->id, "command", p->summary,
                         "inherited", true));
    begin_following(p, GUEST_WAIT, slice_str(""), &(struct err){0});
    return p;
}

int process_start_outcome(const struct process *p, struct err *e)
{
    if (!p->refusal.kind)
        return p->started;
    *e = p->refusal;
    return -1;
}

struct process *process_next(struct box *box, uint64_t after, bool with_ended)
{
    AUTO_JSON json_t *record = store_next_process(box->id, (int64_t)after, with_ended);
    return record ? from_record(box, record) : NULL;
}

struct process *process_find(struct box *box, uint64_t id, struct err *e)
{
    struct process *p = find_running(box, id);
    p = p ? process_reference(p) : process_next(box, id - 1, true);
    if (p && p->id == id)
        return p;
    process_drop(&p);
    err_set(e, &ERR_NO_PROCESS, "box %s has no process %llu", box->id, (unsigned long long)id);
    return NULL;
}

struct process *process_reference(struct process *p)
{
    p->references++;
    return p;
}

void process_drop(struct process **pointer)
{
    struct process *p = *pointer;
    *pointer = NULL;
    if (!p || --p->references)
        return;
    json_decref(p->summary);
    json_decref(p->tag);
    json_decref(p->footprint);
    json_decref(p->result);
    box_drop(&p->box);
    free(p);
}

json_t *process_describe(const struct process *p)
{
    return json_pack("{s:I,s:s,s:O,s:s,s:o?,s:b,s:b,s:s,s:O?,s:O*}", "id", (json_int_t)p->id, "box",
                     p->box->id, "command", p->summary, "state", p->result ? "ended" : "running",
                     "pid", p->pid ? json_integer((json_int_t)p->pid) : NULL, "tty", p->tty,
                     "stdin", p->stdin_open, "started_at", clock_format(p->started_at).text,
                     "result", p->result, "tag", p->tag);
}

struct stream *process_call(const struct process *p, enum guest_op op, struct slice fields,
                            struct task *owner, struct err *e)
{
    AUTO_BUF struct buf all = {.max = FRAME_MAX_PAYLOAD};
    msg_put_u64(&all, GF_PROCESS, p->id);
    buf_append(&all, fields.ptr, fields.len);
    return stream_open(p->box->channel, op, buf_slice(&all), owner, e);
}

struct stream *process_signal(struct process *p, int number, bool tree, struct task *owner,
                              struct err *e)
{
    AUTO_BUF struct buf fields = {.max = 64};
    msg_put_u64(&fields, GF_SIGNAL, (uint64_t)number);
    msg_put_u64(&fields, GF_RECURSIVE, tree);
    struct stream *s = process_call(p, GUEST_SIGNAL, buf_slice(&fields), owner, e);
    if (!s)
        return NULL;
    if (tree && number == SIGKILL)
        backstop_kill(p->box, s, p->tree_pid);
    journal_signal(p, number, tree);
    p->killed = p->killed || number == SIGKILL;
    events_add(
        p->box, "command.signaled", SOURCE_HOST,
        json_pack("{s:I,s:i,s:b}", "process", (json_int_t)p->id, "signal", number, "tree", tree));
    return s;
}

void process_abandon(struct process *p)
{
    struct err e;
    if (p->result || p->refusal.kind || p->box->reason || p->run != p->box->runs)
        return;
    /* A stream without an owner frees itself when the guest closes it. */
    process_signal(p, SIGKILL, true, NULL, &e);
}

void processes_adopt(struct box *box)
{
    struct err e;
    box->last_process = (uint32_t)store_last_process(box->id);
    for (uint64_t after = 0;;) {
        AUTO_PROCESS struct process *p = process_next(box, after, false);
        if (!p)
            break;
        after = p->id;
        begin_following(p, GUEST_WAIT, slice_str(""), &e);
    }
    if (box_has_setting(box, "main"))
        box->main = process_find(box, BOX_MAIN_PROCESS, &e);
}

void processes_settle(struct box *box)
{
    for (struct process *p = LIST_FIRST(&box->processes), *next; p; p = next) {
        next = LIST_NEXT(p, link);
        struct err e;
        if (p->stream && stream_outcome(p->stream, &e) > 0)
            finish_with_exit(p);
        else
            finish(p, result_of_box_end(p));
    }
}
