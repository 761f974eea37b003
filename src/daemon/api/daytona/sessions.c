/* A session is a persistent shell, and a process that does nothing but stand for it. The tags of
 * that process and of the session's commands are all the state there is, so a session outlasts the
 * daemon and ends with its box's processes. A box has few shells and frees none, so their names are
 * numbers that are used again. */
#include "daemon/api/daytona/daytona.h"

#include "base/mem.h"
#include "daemon/api/daytona/errand.h"
#include "daemon/api/daytona/transcript.h"
#include "daemon/core/fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Each is followed by the shell's number; then comes the session's name, or its process's id. */
#define SESSION_TAG "daytona-session "
#define COMMAND_TAG "daytona-command "

enum { MOST_SESSIONS = 64, LONGEST_NAME = 255 };

struct session {
    uint32_t process;
    uint64_t shell;
    char command_tag[64];
};

static bool read_tag(const struct process *p, const char *kind, uint64_t *shell, struct slice *rest)
{
    struct slice number;
    *rest = slice_of(json_string_value(p->tag), json_string_length(p->tag));
    return slice_skip(rest, kind) && slice_split(rest, ' ', &number) &&
           slice_to_u64(number, shell) && *shell < MOST_SESSIONS;
}

static bool read_session(const struct process *p, struct session *out, struct slice *name)
{
    if (p->killed || !read_tag(p, SESSION_TAG, &out->shell, name))
        return false;
    out->process = p->id;
    snprintf(out->command_tag, sizeof out->command_tag, COMMAND_TAG "%" PRIu64 " %" PRIu32,
             out->shell, p->id);
    return true;
}

static int find_session(const struct box *box, const char *wanted, struct session *out,
                        struct err *e)
{
    if (box_check_running(box, e) < 0)
        return -1;
    const struct process *p;
    struct slice name;
    LIST_FOREACH (p, &box->processes, link)
        if (read_session(p, out, &name) && slice_equals(name, wanted))
            return 0;
    err_set(e, &ERR_NO_PROCESS, "there is no session '%.100s'", wanted);
    err_remedy(e, "Create it first. Sessions end when their sandbox stops.");
    return -1;
}

/* A command that still runs would save its state over the next session's. */
static int find_free_shell(const struct box *box, uint64_t *out, struct err *e)
{
    bool is_taken[MOST_SESSIONS] = {false};
    const struct process *p;
    struct slice rest;
    LIST_FOREACH (p, &box->processes, link)
        if (read_tag(p, SESSION_TAG, out, &rest) || read_tag(p, COMMAND_TAG, out, &rest))
            is_taken[*out] = true;
    for (*out = 0; *out < MOST_SESSIONS; ++*out)
        if (!is_taken[*out])
            return 0;
    err_set(e, &ERR_LIMIT, "a sandbox can have %d sessions at once", MOST_SESSIONS);
    return err_remedy(e, "Delete one first.");
}

/* Takes tag. */
static json_t *command_in(const struct box *box, uint64_t shell, const char *text, json_t *tag)
{
    return json_pack("{s:s,s:o,s:o,s:s*}", "command", text, "shell",
                     json_sprintf("daytona-%" PRIu64, shell), "tag", tag, "user",
                     daytona_user(box));
}

static int start(struct exchange *x, json_t *command, struct err *e)
{
    return errand_call(x, (struct call_request){"POST", NATIVE_BOX "/processes", .body = command},
                       e);
}

static json_t *read_new_session(const struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "sessionId", e);
    const char *name = NULL;
    uint64_t shell;
    fields_string(&f, "sessionId", LONGEST_NAME, &name);
    if (!name)
        fields_refuse(&f, "sessionId", "given");
    if (!name || box_check_running(x->box, e) < 0)
        return NULL;
    if (find_session(x->box, name, &(struct session){0}, e) == 0) {
        err_set(e, &ERR_CONFLICT, "the session '%.100s' already exists", name);
        err_remedy(e, "Use it, or delete it first.");
        return NULL;
    }
    if (find_free_shell(x->box, &shell, e) < 0)
        return NULL;
    json_t *command = command_in(x->box, shell, "read -r _",
                                 json_sprintf(SESSION_TAG "%" PRIu64 " %s", shell, name));
    json_object_update_new(command, json_pack("{s:b,s:b}", "stdin", true, "fresh_shell", true));
    return command;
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
        if (!read_session(holder, &session, &name) || (only && holder->id != only))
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
    if (find_session(x->box, x->name, &session, e) < 0)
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
        if (find_session(x->box, x->name, &session, e) < 0)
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
    if (fields_finish(&f) < 0 || find_session(x->box, x->name, &session, e) < 0)
        return NULL;
    json_t *command = command_in(x->box, session.shell, text, json_string(session.command_tag));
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
    if (find_session(x->box, x->name, &session, e) < 0)
        return -1;
    if (x->process->tag && strcmp(json_string_value(x->process->tag), session.command_tag) == 0)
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
    struct slice data = slice_of(json_string_value(given), json_string_length(given));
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
