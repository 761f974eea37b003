/* The languages, and how each one's kernel is started. Their sources are in src/kernels. */
#include "daemon/core/code/code.h"

#include "base/mem.h"

#include <string.h>

#define TAG "hutch-code "

static const char PYTHON[] = {
#include "daemon/core/code/kernel.py.inc"
    0};
static const char JAVASCRIPT[] = {
#include "daemon/core/code/kernel.js.inc"
    0};
static const char BASH[] = {
#include "daemon/core/code/kernel.sh.inc"
    0};

/* The source travels in a variable, so the image needs no file and `ps` shows a short line. */
struct language {
    const char *name, *program, *option, *loader, *source;
};

static const struct language LANGUAGES[] = {
    {"python", "python3", "-uc",
     "import os, sys; sys.path[:] = filter(None, sys.path); "
     "exec(compile(os.environ.pop('HUTCH_KERNEL'), '<hutch>', 'exec'))",
     PYTHON},
    {"javascript", "node", "-e", "eval(process.env.HUTCH_KERNEL)", JAVASCRIPT},
    {"bash", "bash", "-c", "eval \"$HUTCH_KERNEL\"", BASH},
};

const struct language *language_find(const char *name, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(LANGUAGES); i++)
        if (strcmp(LANGUAGES[i].name, name) == 0)
            return &LANGUAGES[i];
    err_set(e, &ERR_INVALID, "the code interpreter has no language '%.40s'", name);
    err_remedy(e, "Use python, javascript or bash; run anything else as a command.");
    return NULL;
}

const char *language_name(const struct language *language)
{
    return language->name;
}

struct process *kernel_start(const struct context *context, struct err *e)
{
    const struct language *l = context->language;
    AUTO_FREE char *tag =
        mem_format(TAG "%s %s %s", context->id, l->name, context->cwd ? context->cwd : "");
    AUTO_JSON json_t *request =
        json_pack("{s:[s,s,s],s:{s:s},s:s?,s:b,s:s}", "argv", l->program, l->option, l->loader,
                  "env", "HUTCH_KERNEL", l->source, "cwd", context->cwd, "stdin", true, "tag", tag);
    __attribute__((cleanup(command_free))) struct command command = {0};
    if (box_check_running(context->box, e) < 0 || command_parse(request, "", &command, e) < 0)
        return NULL;
    json_decrefp(&command.request); /* without its cells, a replay of it would mean nothing */
    return process_start(context->box, &command, e);
}

bool kernel_read_tag(const struct process *p, struct context *out)
{
    struct slice rest = json_slice(p->tag), id, name;
    if (!slice_skip(&rest, TAG) || !slice_split(&rest, ' ', &id) || !slice_split(&rest, ' ', &name))
        return false;
    AUTO_FREE char *language = slice_dup(name);
    out->language = language_find(language, &(struct err){0});
    if (!out->language)
        return false;
    out->id = slice_dup(id);
    out->cwd = rest.len ? slice_dup(rest) : NULL;
    return true;
}
