/* Telling E2B's commands from a box's others, and finding the one that a request means. */
#include "daemon/api/e2b/envd.h"

#include "base/mem.h"

#include <string.h>

#define TAG "e2b "

/* A string that is cut to what is left of the room. */
static json_t *cut(const json_t *string, size_t *room)
{
    size_t len = min_u64(json_string_length(string), *room);
    *room -= min_u64(len + 1, *room);
    return json_is_string(string) ? json_lossy(slice_of(json_string_value(string), len)) : NULL;
}

/* It is stored, so it leaves out the variables, which may be secrets. */
json_t *envd_tag(const json_t *config, const char *tag)
{
    const json_t *given = json_object_get(config, "args");
    for (size_t most = COMMAND_MAX_TAG / 2;; most /= 2) {
        size_t room = most;
        json_t *cmd = cut(json_object_get(config, "cmd"), &room);
        json_t *cwd = cut(json_object_get(config, "cwd"), &room), *args = json_array();
        for (size_t i = 0; room && i < json_array_size(given); i++)
            json_array_append_new(args, cut(json_array_get(given, i), &room));
        AUTO_JSON json_t *all = json_pack("{s:s*,s:{s:o*,s:o,s:o*}}", "tag", tag, "config", "cmd",
                                          cmd, "args", args, "cwd", cwd);
        AUTO_FREE char *text = json_dumps(all, JSON_COMPACT);
        if (strlen(TAG) + strlen(text) <= COMMAND_MAX_TAG)
            return json_sprintf(TAG "%s", text);
    }
}

json_t *envd_describe_process(const struct process *p)
{
    struct slice tag = json_slice(p->tag);
    AUTO_JSON json_t *told =
        p->pid && slice_skip(&tag, TAG) ? json_parse(tag, &(struct err){0}) : NULL;
    if (!json_is_object(told))
        return NULL;
    json_object_set_new(told, "pid", json_integer((json_int_t)p->pid));
    return json_incref(told);
}

int envd_select_process(struct exchange *x, struct fields *request)
{
    struct err *e = request->e;
    if (fields_finish(request) < 0)
        return -1;
    struct fields f = fields_of(fields_get(request, "process"), "process.", "pid tag", e);
    uint64_t pid = 0;
    const char *tag = NULL;
    fields_uint(&f, "pid", 0, UINT32_MAX, &pid);
    fields_string(&f, "tag", 255, &tag);
    if (fields_finish(&f) < 0)
        return -1;
    struct process *p;
    LIST_FOREACH (p, &x->box->processes, link) {
        AUTO_JSON json_t *told = tag || p->pid == pid ? envd_describe_process(p) : NULL;
        if (told && (!tag || strcmp(tag, json_text_at(told, "tag", "")) == 0)) {
            x->process = process_reference(p);
            return 0;
        }
    }
    err_set(e, &ERR_NO_PROCESS, "that process was not found");
    return err_remedy(e, "It may have ended; list those that run.");
}

json_t *envd_read_terminal(struct fields *request)
{
    const json_t *pty = fields_object(request, "pty");
    if (!pty)
        return NULL;
    struct fields outer = fields_of(pty, "pty.", "size", request->e);
    struct fields f = fields_of(fields_get(&outer, "size"), "pty.size.", "rows cols", request->e);
    uint64_t rows = 0, cols = 0;
    fields_uint(&f, "rows", 0, UINT16_MAX, &rows);
    fields_uint(&f, "cols", 0, UINT16_MAX, &cols);
    request->failed = outer.failed || f.failed;
    /* A client whose own terminal has no size sends none. */
    return json_pack("{s:i,s:i}", "rows", rows ? (int)rows : 24, "cols", cols ? (int)cols : 80);
}
