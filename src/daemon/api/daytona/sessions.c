/* The routes for sessions and their commands. */
#include "daemon/api/daytona/daytona.h"

#include "base/mem.h"
#include "daemon/api/daytona/errand.h"
#include "daemon/api/daytona/session.h"
#include "daemon/api/daytona/transcript.h"
#include "daemon/core/fields.h"

#include <inttypes.h>

enum { LONGEST_NAME = 255 };

static int start(struct exchange *x, json_t *command, struct err *e)
{
    return errand_call(x, (struct call_request){"POST", NATIVE_BOX "/processes", .body = command},
                       e);
}

static json_t *read_new_session(const struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "sessionId", e);
    const char *name = NULL;
    fields_string(&f, "sessionId", LONGEST_NAME, &name);
    if (!name)
        fields_refuse(&f, "sessionId", "given");
    if (!name || box_check_running(x->box, e) < 0)
        return NULL;
    return session_opening(x->box, name, e);
}

static int create(struct exchange *x, struct err *e)
{
    json_t *command = NULL;
    if (exchange_begins(x) && !(command = read_new_session(x, e)))
        return -1;
    int outcome = start(x, command, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 201, NULL);
}

static json_t *describe_command(const struct process *p)
{
    return json_pack("{s:o,s:O,s:O*}", "id", json_sprintf("%" PRIu32, p->id), "command", p->summary,
                     "exitCode", json_object_get(p->result, "exit_code"));
}

/* Oldest first. With `only`, just the one that this process stands for. */
static json_t *describe_sessions(struct box *box, uint32_t only)
{
    json_t *sessions = json_array();
    AUTO_JSON json_t *commands_by_tag = json_object();
    uint32_t last = UINT32_MAX;
    const struct process *holder;
    LIST_FOREACH (holder, &box->processes, link) {
        struct session session;
        struct slice name;
        if (!session_read(holder, &session, &name) || (only && holder->id != only))
            continue;
        json_t *commands = json_array();
        json_object_set_new(commands_by_tag, session.command_tag, commands);
        json_array_insert_new(
            sessions, 0,
            json_pack("{s:o,s:O}", "sessionId", json_lossy(name), "commands", commands));
        last = (uint32_t)min_u64(last, holder->id);
    }
    for (;;) {
        AUTO_PROCESS struct process *p = process_next(box, last, true);
        if (!p)
            return sessions;
        json_t *commands = json_object_get(commands_by_tag, json_string_value(p->tag));
        if (commands)
            json_array_append_new(commands, describe_command(p));
        last = p->id;
    }
}

static int list(struct exchange *x, struct err *e)
{
    return box_check_running(x->box, e) < 0 ? -1
                                            : exchange_reply(x, 200, describe_sessions(x->box, 0));
}

static int show(struct exchange *x, struct err *e)
{
    struct session session;
    if (session_find(x->box, x->name, &session, e) < 0)
        return -1;
    AUTO_JSON json_t *sessions = describe_sessions(x->box, session.process);
    return exchange_reply(x, 200, json_incref(json_array_get(sessions, 0)));
}

/* The session goes last, so that a client that leaves halfway can ask again. */
static int destroy(struct exchange *x, struct err *e)
{
    enum { FINDING, KILLING_COMMANDS, KILLING_SESSION };
    struct errand *errand = errand_of(x);
    if (errand->stage == FINDING) {
        struct session session;
        if (session_find(x->box, x->name, &session, e) < 0)
            return -1;
        x->position = errand->swept = session.process;
        x->cursor = mem_strdup(session.command_tag);
        errand->stage = KILLING_COMMANDS;
    }
    int outcome = errand->stage == KILLING_COMMANDS ? errand_kill(x, x->cursor, e) : 1;
    if (outcome <= 0)
        return outcome;
    errand->stage = KILLING_SESSION;
    outcome =
        errand_call(x, (struct call_request){"DELETE", NATIVE_PROCESS, .process = x->position}, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

static bool is_async(const struct exchange *x)
{
    return json_is_true(json_object_get(x->json, "runAsync")) ||
           json_is_true(json_object_get(x->json, "async"));
}

static json_t *read_command(const struct exchange *x, struct err *e)
{
    static const char *const flags[] = {"runAsync", "async", "suppressInputEcho"};
    struct fields f = fields_of(x->json, "", "command runAsync async suppressInputEcho", e);
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        fields_bool(&f, flags[i], &(bool){false});
    const char *text = NULL;
    fields_string(&f, "command", MIB(1), &text);
    if (!text)
        fields_refuse(&f, "command", "given");
    struct session session;
    if (fields_finish(&f) < 0 || session_find(x->box, x->name, &session, e) < 0)
        return NULL;
    json_t *command = session_command(x->box, &session, text);
    json_object_set_new(command, "stdin", json_boolean(is_async(x)));
    return command;
}

static json_t *describe_output(const struct exchange *x)
{
    return json_pack("{s:o,s:o,s:o}", "stdout", transcript_text(x, TRANSCRIPT_STDOUT), "stderr",
                     transcript_text(x, TRANSCRIPT_STDERR), "output",
                     transcript_text(x, TRANSCRIPT_BOTH));
}

static int execute(struct exchange *x, struct err *e)
{
    json_t *command = NULL;
    if (exchange_begins(x) && !(command = read_command(x, e)))
        return -1;
    if (command && !is_async(x))
        transcript_run(x, command, false);
    int outcome = is_async(x) ? start(x, command, e) : transcript_step(x, e);
    if (outcome <= 0)
        return outcome;
    int64_t id = is_async(x) ? json_integer_at(errand_reply(x), "id") : x->process->id;
    json_t *reply = is_async(x) ? json_object() : describe_output(x);
    json_object_set_new(reply, "cmdId", json_sprintf("%" PRId64, id));
    if (!is_async(x))
        json_object_set(reply, "exitCode", json_object_get(x->process->result, "exit_code"));
    return exchange_reply(x, is_async(x) ? 202 : 200, reply);
}

static int check_command(const struct exchange *x, struct err *e)
{
    struct session session;
    if (session_find(x->box, x->name, &session, e) < 0)
        return -1;
    if (slice_equals(json_slice(x->process->tag), session.command_tag))
        return 0;
    err_set(e, &ERR_NO_PROCESS, "the session '%.100s' has no command %" PRIu32, x->name,
            x->process->id);
    return err_remedy(e, "Get the session to see its commands.");
}

static int show_command(struct exchange *x, struct err *e)
{
    return check_command(x, e) < 0 ? -1 : exchange_reply(x, 200, describe_command(x->process));
}

static int show_logs(struct exchange *x, struct err *e)
{
    bool follow = false;
    if (exchange_flag(x, "follow", &follow, e) < 0 ||
        (exchange_begins(x) && check_command(x, e) < 0))
        return -1;
    if (follow)
        return daytona_follow(x, e);
    if (!x->work)
        transcript_read(x);
    int outcome = transcript_step(x, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 200, describe_output(x));
}

static int begin_input(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "data", e);
    const json_t *given = fields_get(&f, "data");
    if (!json_is_string(given))
        fields_refuse(&f, "data", "a string");
    if (fields_finish(&f) < 0 || check_command(x, e) < 0)
        return -1;
    if (x->process->result || !x->process->stdin_open)
        return err_set(e, &DAYTONA_COMMAND_ENDED, "command %" PRIu32 " takes no more input",
                       x->process->id);
    struct call *call = errand_of(x)->call =
        call_begin(x, (struct call_request){"POST", NATIVE_PROCESS "/stdin", x->box->id,
                                            .process = x->process->id});
    struct slice data = json_slice(given);
    call_send(call, data);
    /* It is meant as a line, for a prompt. */
    if (!data.len || data.ptr[data.len - 1] != '\n')
        call_send(call, slice_str("\n"));
    call_end_body(call);
    return 0;
}

static int send_input(struct exchange *x, struct err *e)
{
    if (exchange_begins(x) && begin_input(x, e) < 0)
        return -1;
    int outcome = call_step(errand_of(x)->call, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

#define SESSIONS DAYTONA_TOOLBOX "/process/session"
#define SESSION SESSIONS "/{name}"
#define COMMAND SESSION "/command/{process}"

const struct route DAYTONA_SESSION_ROUTES[] = {
    {"POST", SESSIONS, create, .body = BODY_JSON, .for_keys = true},
    {"GET", SESSIONS, list, .for_keys = true},
    {"GET", SESSIONS "/entrypoint", daytona_no_route, .for_keys = true},
    {"GET", SESSION, show, .for_keys = true},
    {"DELETE", SESSION, destroy, .for_keys = true},
    {"POST", SESSION "/exec", execute, .body = BODY_JSON, .for_keys = true},
    {"GET", COMMAND, show_command, .for_keys = true},
    {"GET", COMMAND "/logs", show_logs, "follow", .body = BODY_STREAM, .for_keys = true},
    {"POST", COMMAND "/input", send_input, .body = BODY_JSON, .for_keys = true},
    {0},
};
