#include "cli/new_process.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/feed.h"
#include "cli/fields.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "cli/variable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

json_t *json_duration(uint64_t ms)
{
    return json_sprintf("%" PRIu64 "ms", ms);
}

static void set_variable(json_t *request, const char *name, const char *value)
{
    json_object_set_new(field_object(request, "env"), name, json_exact(slice_str(value)));
}

void new_process_add_env(json_t *request, const struct args *args)
{
    size_t cursor = 0;
    for (const char *text; (text = args_next(args, OPT_ENV, &cursor));) {
        const char *equals = strchr(text, '=');
        AUTO_FREE char *name = slice_dup(slice_of(text, strcspn(text, "=")));
        set_variable(request, name, equals ? equals + 1 : value_of_variable(name));
    }
}

static bool sets_term(const struct args *args)
{
    size_t cursor = 0;
    for (const char *text; (text = args_next(args, OPT_ENV, &cursor));)
        if (text_starts_with(text, "TERM="))
            return true;
    return false;
}

static void set_text(json_t *request, const char *key, const char *text)
{
    if (text)
        json_object_set_new(request, key, json_exact(slice_str(text)));
}

static json_t *request_without_command(const struct args *args, bool foreground, bool tty)
{
    bool keeps_stdin = tty || (foreground ? feed_has_input() : args_has(args, OPT_INTERACTIVE));
    json_t *request = json_pack("{s:b,s:b}", "stdin", keeps_stdin, "lossless", foreground);
    set_text(request, "shell", args_text(args, OPT_SHELL));
    set_text(request, "user", args_text(args, OPT_USER));
    set_text(request, "cwd", args_text(args, OPT_CWD));
    if (args_has(args, OPT_TIMEOUT))
        json_object_set_new(request, "timeout", json_duration(args_number(args, OPT_TIMEOUT, 0)));
    if (tty)
        json_object_set_new(request, "tty", terminal_size());
    const char *term = variable_or("TERM", NULL);
    if (tty && term && !sets_term(args))
        set_variable(request, "TERM", term);
    return request;
}

static json_t *argv_array(char *const *argv)
{
    json_t *array = json_array();
    for (; *argv; argv++)
        json_array_append_new(array, json_exact(slice_str(*argv)));
    return array;
}

static json_t *joined_words(char *const *words)
{
    AUTO_BUF struct buf text = {.max = SIZE_MAX / 2};
    for (; *words; words++)
        buf_printf(&text, "%s%s", *words, words[1] ? " " : "");
    return json_exact(buf_slice(&text));
}

json_t *new_process_request(const struct args *args, bool foreground, struct err *e)
{
    const char *text = args_text(args, OPT_COMMAND);
    if (text && *args->argv) {
        err_set(e, &ERR_USAGE, "there is both -c and the command '%.100s'", *args->argv);
        err_remedy(e, "Give one of them; quote the text of -c as one argument.");
        return NULL;
    }
    bool entrypoint = args_has(args, OPT_ENTRYPOINT);
    if (entrypoint && (text || args_has(args, OPT_SHELL))) {
        err_set(e, &ERR_USAGE, "--entrypoint takes no shell text");
        err_remedy(e, "Leave it out, or give its arguments after `--`.");
        return NULL;
    }
    if (!text && !*args->argv && !entrypoint) {
        args_misused(args, e, "`hutch %s` needs a command to run", args->command->name);
        return NULL;
    }
    json_t *request = request_without_command(args, foreground, args_has(args, OPT_TTY));
    if (entrypoint)
        json_object_set_new(request, "entrypoint", json_true());
    if (text)
        set_text(request, "command", text);
    else if (args_has(args, OPT_SHELL))
        json_object_set_new(request, "command", joined_words(args->argv));
    else
        json_object_set_new(request, "argv", argv_array(args->argv));
    return request;
}

json_t *new_process_request_for(const struct args *args, char *const *argv, bool tty)
{
    json_t *request = request_without_command(args, true, tty);
    json_object_set_new(request, "argv", argv_array(argv));
    return request;
}
