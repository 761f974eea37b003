/* The routes that run one command and wait for it. */
#include "daemon/api/daytona/daytona.h"

#include "base/mem.h"
#include "base/units.h"
#include "daemon/api/daytona/transcript.h"
#include "daemon/core/fields.h"

#include <string.h>

/* The SDKs want one text, and only the box knows in which order the two streams were written. It
 * shares a line with what follows, so that line numbers stay true. */
#define MERGED "exec 2>&1; "

enum { LONGEST_CODE = 128 * 1024 - 1, MOST_ARGUMENTS = 4096, MOST_SECONDS = 365 * 24 * 3600 };

/* Each gets the code as $1, and then its arguments. */
static const struct {
    const char *name, *script;
} LANGUAGES[] = {
    {"python", MERGED "exec python3 -u -c \"$@\""},
    {"javascript", MERGED "c=$1; shift; exec node --eval=\"$c\" -- \"$@\""},
    {"typescript",
     MERGED "c=$1; shift; exec \"$(command -v tsx || echo node)\" --eval=\"$c\" -- \"$@\""},
};

/* Takes command, and adds what both kinds of request may have. */
static int begin(struct exchange *x, struct fields *f, json_t *command)
{
    uint64_t timeout = 0;
    fields_uint(f, "timeout", 0, MOST_SECONDS, &timeout);
    json_object_update_new(command, json_pack("{s:O*,s:s*,s:o*}", "env", fields_object(f, "envs"),
                                              "user", daytona_user(x->box), "timeout",
                                              timeout ? json_integer((json_int_t)timeout) : NULL));
    if (fields_finish(f) < 0) {
        json_decref(command);
        return -1;
    }
    transcript_run(x, command, true);
    return 0;
}

static int begin_command(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "command cwd envs timeout", e);
    const char *text = NULL;
    fields_string(&f, "command", MIB(1), &text);
    if (!text)
        fields_refuse(&f, "command", "given");
    const json_t *cwd = fields_get(&f, "cwd");
    bool is_blank = json_is_string(cwd) && !json_string_length(cwd);
    return begin(x, &f,
                 json_pack("{s:s+,s:O*}", "command", MERGED, text ? text : "", "cwd",
                           is_blank ? NULL : cwd));
}

static const char *read_language(struct fields *f)
{
    for (size_t i = 0; i < ARRAY_LEN(LANGUAGES); i++)
        if (strcmp(LANGUAGES[i].name, json_text_at(f->object, "language", "")) == 0)
            return LANGUAGES[i].script;
    fields_refuse(f, "language", "python, javascript or typescript");
    return "";
}

static int begin_code(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "code language argv envs timeout", e);
    const char *code = NULL;
    fields_string(&f, "code", LONGEST_CODE, &code);
    if (!code)
        fields_refuse(&f, "code", "given");
    json_t *argv = json_pack("[s,s,s,s,s*]", "sh", "-c", read_language(&f), "sh", code);
    json_array_extend(argv, (json_t *)fields_array(&f, "argv", MOST_ARGUMENTS));
    return begin(x, &f, json_pack("{s:o}", "argv", argv));
}

static int finish(struct exchange *x, struct err *e)
{
    int outcome = transcript_step(x, e);
    if (outcome <= 0)
        return outcome;
    const json_t *result = x->process->result;
    if (strcmp(json_text_at(result, "reason", ""), REASON_TIMEOUT) == 0)
        return err_set(e, &DAYTONA_TIMEOUT, "the command was killed at its timeout of %s",
                       units_duration(x->process->timeout).text);
    return exchange_reply(x, 200,
                          json_pack("{s:I,s:o}", "exitCode",
                                    (json_int_t)json_integer_at(result, "exit_code"), "result",
                                    transcript_text(x, TRANSCRIPT_BOTH)));
}

static int execute(struct exchange *x, struct err *e)
{
    return exchange_begins(x) && begin_command(x, e) < 0 ? -1 : finish(x, e);
}

static int run_code(struct exchange *x, struct err *e)
{
    return exchange_begins(x) && begin_code(x, e) < 0 ? -1 : finish(x, e);
}

/* The image, the user and the box's variables all have a say, so the box is asked. */
static int show_directory(struct exchange *x, const char *script, struct err *e)
{
    if (exchange_begins(x))
        transcript_run(x, json_pack("{s:s,s:s*}", "command", script, "user", daytona_user(x->box)),
                       true);
    int outcome = transcript_step(x, e);
    if (outcome <= 0)
        return outcome;
    if (json_integer_at(x->process->result, "exit_code") != 0)
        return err_set(e, &ERR_GUEST, "the box's shell could not name the directory");
    return exchange_reply(x, 200, json_pack("{s:o}", "dir", transcript_text(x, TRANSCRIPT_STDOUT)));
}

static int show_work_directory(struct exchange *x, struct err *e)
{
    return show_directory(x, "printf %s \"$PWD\"", e);
}

static int show_home(struct exchange *x, struct err *e)
{
    return show_directory(x, "printf %s \"$HOME\"", e);
}

const struct route DAYTONA_COMMAND_ROUTES[] = {
    {"POST", DAYTONA_TOOLBOX "/process/execute", execute, .body = BODY_JSON, .for_keys = true},
    {"POST", DAYTONA_TOOLBOX "/process/code-run", run_code, .body = BODY_JSON, .for_keys = true},
    {"GET", DAYTONA_TOOLBOX "/work-dir", show_work_directory, .for_keys = true},
    {"GET", DAYTONA_TOOLBOX "/user-home-dir", show_home, .for_keys = true},
    {0},
};
