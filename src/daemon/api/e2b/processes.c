/* The service process.Process, but for its events. */
#include "daemon/api/e2b/envd.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static int list_processes(struct exchange *x, struct err *e)
{
    int status = envd_await_sandbox(x, e);
    if (status <= 0)
        return status;
    json_t *list = json_array();
    const struct process *p;
    LIST_FOREACH (p, &x->box->processes, link)
        json_array_insert_new(list, 0, envd_describe_process(p));
    return exchange_reply(x, 200, json_pack("{s:o}", "processes", list));
}

/* A step: 1 with the request's fields, and its process in x->process. */
static int await_process(struct exchange *x, const char *keys, struct fields *f, struct err *e)
{
    int status = envd_await_sandbox(x, e);
    if (status <= 0)
        return status;
    *f = fields_of(x->json, "", keys, e);
    return x->process || envd_select_process(x, f) == 0 ? 1 : -1;
}

static int ask(struct exchange *x, struct call_request request, struct err *e)
{
    request.process = x->process->id;
    return job_ask(x, request, e);
}

static int conclude(struct exchange *x, int outcome)
{
    return outcome <= 0 ? outcome : exchange_reply(x, 200, json_object());
}

static int send_signal(struct exchange *x, struct err *e)
{
    struct fields f;
    int status = await_process(x, "process signal", &f, e);
    if (status <= 0)
        return status;
    const char *name = json_text_at(x->json, "signal", "");
    bool kills = strcmp(name, "SIGNAL_SIGKILL") == 0;
    if (!kills && strcmp(name, "SIGNAL_SIGTERM") != 0)
        return err_set(e, &ERR_INVALID, "signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
    if (job_of(x)->stage == 0)
        status = ask(
            x,
            (struct call_request){"POST", E2B_PROCESS "/signal",
                                  .body = json_pack("{s:s}", "signal", kills ? "KILL" : "TERM")},
            e);
    /* So that whoever looks next finds it gone. */
    if (status > 0 && kills)
        status = ask(
            x, (struct call_request){"GET", E2B_PROCESS, .query = json_pack("{s:b}", "wait", true)},
            e);
    return conclude(x, status);
}

static int resize(struct exchange *x, struct err *e)
{
    struct fields f;
    int status = await_process(x, "process pty", &f, e);
    if (status <= 0)
        return status;
    AUTO_JSON json_t *size = envd_read_terminal(&f);
    if (fields_finish(&f) < 0)
        return -1;
    if (size)
        status = ask(
            x, (struct call_request){"POST", E2B_PROCESS "/resize", .body = json_incref(size)}, e);
    return conclude(x, status);
}

static int read_input(const struct exchange *x, const json_t *input, struct buf *bytes,
                      struct err *e)
{
    const char *lane = x->process->tty ? "pty" : "stdin";
    struct fields f = fields_of(input, "input.", lane, e);
    const json_t *text = fields_get(&f, lane);
    if (text && !(json_is_string(text) && text_base64_decode(bytes, json_slice(text))))
        fields_refuse(&f, lane, "base64");
    return fields_finish(&f);
}

/* A second write to one command would cut the first short, so they take turns. */
struct turn {
    TAILQ_ENTRY(turn) link;
    struct exchange *x;
};

static TAILQ_HEAD(, turn) turns = TAILQ_HEAD_INITIALIZER(turns);

static struct turn *first_turn(const struct process *p)
{
    struct turn *turn = TAILQ_FIRST(&turns);
    while (turn && turn->x->process != p)
        turn = TAILQ_NEXT(turn, link);
    return turn;
}

static void end_turn(void *own)
{
    struct turn *turn = own;
    TAILQ_REMOVE(&turns, turn, link);
    const struct turn *next = first_turn(turn->x->process);
    if (next)
        task_wake(&next->x->peer->task);
    free(turn);
}

static bool has_turn(struct exchange *x, struct job *job)
{
    if (!job->own) {
        struct turn *turn = job->own = mem_zalloc(sizeof *turn);
        job->release_own = end_turn;
        turn->x = x;
        TAILQ_INSERT_TAIL(&turns, turn, link);
    }
    return first_turn(x->process) == job->own;
}

/* A step. `input` may be NULL. */
static int write_input(struct exchange *x, const json_t *input, bool closes, struct err *e)
{
    struct job *job = job_of(x);
    if (!has_turn(x, job))
        return 0;
    if (!job->call) {
        AUTO_BUF struct buf bytes = {.max = MIB(4)};
        if (read_input(x, input, &bytes, e) < 0)
            return -1;
        job->call =
            call_begin(x, (struct call_request){"POST", E2B_PROCESS "/stdin", x->box->id,
                                                .process = x->process->id,
                                                .query = json_pack("{s:b}", "close", closes)});
        call_send(job->call, buf_slice(&bytes));
        call_end_body(job->call);
    }
    int outcome = job_ask(x, (struct call_request){0}, e);
    if (outcome != 0) {
        end_turn(job->own);
        job->own = NULL;
    }
    if (outcome < 0 && e->kind == &ERR_CONFLICT && x->process->result)
        return err_set(e, &ERR_NO_PROCESS, "that process has ended");
    return outcome;
}

static int send_input(struct exchange *x, struct err *e)
{
    struct fields f;
    int status = await_process(x, "process input", &f, e);
    return conclude(x, status <= 0 ? status : write_input(x, fields_get(&f, "input"), false, e));
}

static int close_stdin(struct exchange *x, struct err *e)
{
    struct fields f;
    int status = await_process(x, "process", &f, e);
    return conclude(x, status <= 0 ? status : write_input(x, NULL, true, e));
}

/* A step for the message in x->json. */
static int act_on_message(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", x->process ? "data keepalive" : "start keepalive", e);
    const json_t *start = fields_object(&f, "start"), *data = fields_object(&f, "data");
    if (fields_finish(&f) < 0)
        return -1;
    if (start) {
        f = fields_of(start, "start.", "process", e);
        return envd_select_process(x, &f) < 0 ? -1 : 1;
    }
    return data ? write_input(x, json_object_get(data, "input"), false, e) : 1;
}

static int stream_input(struct exchange *x, struct err *e)
{
    int status = envd_await_sandbox(x, e);
    while (status > 0) {
        status = job_of(x)->own ? 1 : connect_take(x, e);
        if (status > 0 && !x->json) {
            connect_send(x, json_object());
            return connect_end(x, NULL);
        }
        if (status > 0)
            status = act_on_message(x, e);
    }
    return status;
}

static int check_health(struct exchange *x, struct err *e)
{
    int status = envd_await_sandbox(x, e);
    return status <= 0 ? status : exchange_reply(x, 204, NULL);
}

#define SERVICE "/process.Process/"

const struct route E2B_PROCESS_ROUTES[] = {
    {"GET", "/health", check_health, .for_keys = true, .admit = envd_admit},
    RPC_STREAM(SERVICE "Start", e2b_start_process),
    RPC_STREAM(SERVICE "Connect", e2b_connect_to_process),
    RPC_STREAM(SERVICE "StreamInput", stream_input),
    RPC_UNARY(SERVICE "List", list_processes),
    RPC_UNARY(SERVICE "SendInput", send_input),
    RPC_UNARY(SERVICE "CloseStdin", close_stdin),
    RPC_UNARY(SERVICE "SendSignal", send_signal),
    RPC_UNARY(SERVICE "Update", resize),
    {0},
};
