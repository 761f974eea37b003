/* How a resident is started, and found again. */
#include "daemon/core/resident/resident.h"

#include "base/mem.h"
#include "daemon/core/process.h"

#define TAG "hutch-resident "

static const char RESIDENT[] = {
#include "daemon/core/resident/resident.py.inc"
    0};

/* The sources travel in variables, so the image needs no file and `ps` shows a short line. */
static const char LOADER[] = "import os; exec(os.environ.pop('HUTCH_LOADER'))";
static const char LOAD[] =
    "import sys, types\n"
    "sys.path[:] = filter(None, sys.path)\n"
    "for name in sys.argv[1:]:\n"
    "    module = sys.modules[name] = types.ModuleType(name)\n"
    "    exec(compile(os.environ.pop('HUTCH_MODULE_' + name), name, 'exec'), vars(module))\n"
    "module.main()\n";

static void add_module(json_t *request, const char *name, const char *source)
{
    AUTO_FREE char *variable = mem_format("HUTCH_MODULE_%s", name);
    json_object_set_new(json_object_get(request, "env"), variable, json_string(source));
    json_array_append_new(json_object_get(request, "argv"), json_string(name));
}

struct process *resident_launch(struct box *box, const struct resident_program *program,
                                struct err *e)
{
    AUTO_JSON json_t *request =
        json_pack("{s:[s,s,s],s:{s:s},s:b,s:s+}", "argv", "python3", "-c", LOADER, "env",
                  "HUTCH_LOADER", LOAD, "stdin", true, "tag", TAG, program->name);
    add_module(request, "resident", RESIDENT);
    for (const struct resident_module *module = program->modules; module->name; module++)
        add_module(request, module->name, module->source);
    __attribute__((cleanup(command_free))) struct command command = {0};
    if (command_parse(request, "", &command, e) < 0)
        return NULL;
    json_decrefp(&command.request); /* without its questions, a replay of it would mean nothing */
    return process_start(box, &command, e);
}

int resident_check_pipes(const struct process *p, struct err *e)
{
    struct slice name = json_slice(p->tag);
    if (!slice_skip(&name, TAG))
        return 0;
    err_set(e, &ERR_FORBIDDEN, "that process is the browser or the desktop of box %s", p->box->id);
    return err_remedy(e, "Send it actions instead.");
}

struct process *resident_find_process(const struct box *box, const struct resident_program *program)
{
    struct process *p;
    LIST_FOREACH (p, &box->processes, link) {
        struct slice tag = json_slice(p->tag);
        if (!p->killed && slice_skip(&tag, TAG) && slice_equals(tag, program->name))
            return p;
    }
    return NULL;
}

bool resident_runs(const struct box *box, const struct resident_program *program)
{
    return resident_find_process(box, program);
}
