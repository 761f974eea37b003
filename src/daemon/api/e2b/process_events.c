/* Start and Connect: a command's life as a stream of events. */
#include "daemon/api/e2b/envd.h"

#include "base/mem.h"
#include "daemon/core/result.h"

#include <ctype.h>
#include <string.h>

static json_t *read_argv(struct fields *f)
{
    const char *cmd = NULL;
    fields_string(f, "cmd", 4096, &cmd);
    if (!cmd)
        fields_refuse(f, "cmd", "given");
    json_t *argv = json_pack("[s*]", cmd);
    json_array_extend(argv, (json_t *)fields_array(f, "args", FRAME_MAX_PAYLOAD));
    return argv;
}

static json_t *read_command(struct exchange *x, struct err *e)
{
    const struct job *job = job_of(x);
    struct fields outer = fields_of(x->json, "", "process pty tag stdin", e);
    const char *tag = NULL;
    bool has_stdin = true;
    fields_string(&outer, "tag", 255, &tag);
    fields_bool(&outer, "stdin", &has_stdin);
    AUTO_JSON json_t *terminal = envd_read_terminal(&outer);
    if (fields_finish(&outer) < 0)
        return NULL;
    struct fields f = fields_of(fields_get(&outer, "process"), "process.", "cmd args envs cwd", e);
    AUTO_JSON json_t *argv = read_argv(&f);
    /* Another user's home is only a guess, and may be missing. */
    bool has_cwd = fields_get(&f, "cwd") || strcmp(job->user, "root") == 0;
    AUTO_FREE char *cwd = has_cwd ? envd_read_path(job, &f, "cwd") : NULL;
    const json_t *env = fields_object(&f, "envs");
    if (fields_finish(&f) < 0)
        return NULL;
    int64_t timeout = connect_timeout(x);
    return json_pack("{s:O,s:O*,s:s*,s:s*,s:O*,s:b,s:b,s:o*,s:o}", "argv", argv, "env", env, "cwd",
                     cwd, "user", *job->user ? job->user : NULL, "tty", terminal, "stdin",
                     has_stdin, "lossless", true, "timeout",
                     timeout ? json_thousandths((uint64_t)timeout) : NULL, "tag",
                     envd_tag(f.object, tag));
}

static void send_event(struct exchange *x, const char *kind, json_t *content)
{
    connect_send(x, json_pack("{s:{s:o}}", "event", kind, content));
}

/* In the words of Go's library, which clients compare with. */
static char *status_of(const json_t *result)
{
    int signal_number = (int)json_integer_at(result, "signal");
    if (!signal_number)
        return mem_format("exit status %d", (int)json_integer_at(result, "exit_code"));
    const char *name = sigdescr_np(signal_number);
    return name ? mem_format("signal: %c%s", tolower(*name), name + 1)
                : mem_format("signal: signal %d", signal_number);
}

/* What hutch had to do with a failure. */
static const char *explanation_of(const json_t *result)
{
    if (strcmp(json_text_at(result, "reason", ""), REASON_OOM) == 0)
        return json_text_at(result, "message", "");
    return json_text_at(json_array_get(json_object_get(result, "denied"), 0), "message", "");
}

static int send_end(struct exchange *x, const json_t *result, struct err *e)
{
    if (strcmp(json_text_at(result, "reason", ""), REASON_TIMEOUT) == 0)
        return connect_end_late(x, "the command was killed at its timeout");
    if (result_is_box_end(result)) {
        if (box_check_alive(x->box, e) == 0)
            err_set(e, &ERR_GUEST, "%s", json_text_at(result, "message", ""));
        return connect_end(x, e);
    }
    bool has_exited = !json_integer_at(result, "signal");
    int code = has_exited ? (int)json_integer_at(result, "exit_code") : -1;
    AUTO_FREE char *status = status_of(result);
    const char *why = explanation_of(result);
    send_event(x, "end",
               json_pack("{s:i,s:b,s:s,s:o*}", "exitCode", code, "exited", has_exited, "status",
                         status, "error",
                         code ? json_sprintf("%s%s%s", status, *why ? "; " : "", why) : NULL));
    return connect_end(x, NULL);
}

/* The start is told only once the output is being read, so none that follows it is missed. */
static int follow(struct exchange *x, bool only_new, struct err *e)
{
    struct job *job = job_of(x);
    const struct process *p = x->process;
    if (!job->call)
        job->call =
            call_begin(x, (struct call_request){
                              "GET", E2B_PROCESS "/output", x->box->id, .process = p->id,
                              .query = json_pack("{s:b,s:b}", "follow", true, "new", only_new)});
    int outcome = call_step(job->call, e);
    if (!call_is_streaming(job->call))
        return outcome;
    if (!x->responding)
        send_event(x, "start", json_pack("{s:I}", "pid", (json_int_t)p->pid));
    while (exchange_has_room(x)) {
        AUTO_JSON json_t *line = call_take_line(job->call);
        if (!line && outcome == 0)
            break;
        if (json_object_get(line, "result"))
            return send_end(x, json_object_get(line, "result"), e);
        if (!json_object_get(line, "base64")) {
            if (line)
                json_to_err(line, e);
            return connect_end(x, line || outcome < 0 ? e : NULL);
        }
        send_event(x, "data",
                   json_pack("{s:O}", p->tty ? "pty" : json_text_at(line, "stream", ""),
                             json_object_get(line, "base64")));
    }
    return connect_wait(x, json_pack("{s:{s:{}}}", "event", "keepalive"));
}

int e2b_start_process(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    int status = connect_await_request(x, e);
    if (status <= 0)
        return status;
    if (!x->process) {
        json_t *command = job->call ? NULL : read_command(x, e);
        if (!job->call && !command)
            return -1;
        status =
            job_ask(x, (struct call_request){"POST", E2B_BOX "/processes", .body = command}, e);
        if (status < 0 && (e->kind == &ERR_NOT_FOUND || e->kind == &ERR_NOT_FILE))
            e->kind = &ERR_INVALID; /* its cwd */
        if (status <= 0)
            return status;
        x->process = process_find(x->box, (uint64_t)json_integer_at(job->reply, "id"), e);
    }
    return x->process ? follow(x, false, e) : -1;
}

int e2b_connect_to_process(struct exchange *x, struct err *e)
{
    int status = connect_await_request(x, e);
    if (status <= 0)
        return status;
    if (!x->process) {
        struct fields f = fields_of(x->json, "", "process", e);
        if (envd_select_process(x, &f) < 0)
            return -1;
    }
    return follow(x, true, e);
}
