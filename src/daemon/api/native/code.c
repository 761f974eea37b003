/* The code interpreter's routes. */
#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/api/native/vetting.h"
#include "daemon/api/native/waiting.h"
#include "daemon/core/code/code.h"
#include "daemon/core/fields.h"

#include <limits.h>
#include <string.h>

enum { MOST_RESULT_BYTES = 32 * 1024 * 1024, RESULT_WEIGHT = 1024, VALUE_WEIGHT = 64 };

static int begin_cell(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "code language context env timeout", e);
    const char *language = NULL, *id = NULL;
    fields_string(&f, "language", 64, &language);
    fields_string(&f, "context", 255, &id);
    if (language && id)
        fields_refuse(&f, "language", "left out if there is a context, which has its own");
    if (fields_finish(&f) < 0 || (language && !language_find(language, e)))
        return -1;
    struct context *context = context_find(x->box, id ? id : language ? language : "python", e);
    x->work = context ? cell_submit(context, x->json, &x->peer->task, e) : NULL;
    x->release_work = cell_release;
    x->items = json_pack("{s:[],s:n}", "results", "error");
    return x->work ? 0 : -1;
}

static int stream_items(struct exchange *x, struct err *e)
{
    while (exchange_has_room(x)) {
        json_t *item = NULL;
        int status = cell_next(x->work, &item, e);
        if (status == 0 || (status < 0 && !x->responding))
            return status;
        exchange_start_stream(x, MEDIA_LINES);
        bool is_last = status < 0 || strcmp(json_text_at(item, "type", ""), "end") == 0;
        exchange_write_line(x, status < 0 ? json_from_err(e) : item);
        if (is_last)
            return exchange_end_stream(x);
    }
    return HANDLER_WAIT;
}

static int64_t weigh(const json_t *result)
{
    AUTO_FREE char *text = json_dumps(result, JSON_COMPACT);
    struct slice json = slice_str(text ? text : "");
    return (int64_t)(RESULT_WEIGHT + json.len + VALUE_WEIGHT * json_count_values(json));
}

/* x->items is the reply so far, and x->position the size of its results. */
static bool gather(struct exchange *x, json_t *item)
{
    AUTO_JSON json_t *kind = json_incref(json_object_get(item, "type"));
    struct slice type = slice_str(json_string_value(kind));
    const json_t *text = json_object_get(item, "text");
    json_object_del(item, "type");
    if (text) {
        capture_add(&x->captured[slice_equals(type, "stderr")], json_slice(text));
    } else if (slice_equals(type, "error")) {
        json_object_set(x->items, "error", item);
    } else if (slice_equals(type, "result")) {
        x->position += weigh(item);
        if (x->position <= MOST_RESULT_BYTES)
            json_array_append(json_object_get(x->items, "results"), item);
    } else {
        json_object_update(x->items, item);
        json_add_output(x->items, x->captured, false);
        if (x->position > MOST_RESULT_BYTES)
            json_object_set_new(x->items, "truncated", json_true());
    }
    return slice_equals(type, "end");
}

static int run_code(struct exchange *x, struct err *e)
{
    bool streams = false;
    int vetted = api_vet_code(x, e);
    if (vetted <= 0)
        return vetted;
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_flag(x, "stream", &streams, e) < 0 || (exchange_begins(x) && begin_cell(x, e) < 0))
        return -1;
    if (streams)
        return stream_items(x, e);
    for (;;) {
        AUTO_JSON json_t *item = NULL;
        int status = cell_next(x->work, &item, e);
        if (status <= 0)
            return status;
        if (gather(x, item))
            return exchange_reply(x, 200, json_incref(x->items));
    }
}

static int create_context(struct exchange *x, struct err *e)
{
    int vetted = api_vet_code(x, e);
    if (vetted <= 0)
        return vetted;
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_begins(x)) {
        struct fields f = fields_of(x->json, "", "language cwd", e);
        const char *name = "python", *cwd = NULL;
        fields_string(&f, "language", 64, &name);
        fields_string(&f, "cwd", PATH_MAX - 1, &cwd);
        const struct language *language = fields_finish(&f) < 0 ? NULL : language_find(name, e);
        const struct context *context = language ? context_create(x->box, language, cwd, e) : NULL;
        if (!context)
            return -1;
        x->items = context_describe(context);
        x->process = process_reference(context->kernel);
        bell_listen(&x->process->changed, &x->listener, &x->peer->task);
    }
    int outcome = process_start_outcome(x->process, e);
    struct context *failed =
        outcome < 0 ? context_find(x->box, json_text_at(x->items, "id", ""), &(struct err){0})
                    : NULL;
    if (failed)
        context_remove(failed);
    return outcome <= 0 ? outcome : exchange_reply(x, 201, json_incref(x->items));
}

static int list_contexts(struct exchange *x, struct err *e)
{
    if (box_check_alive(x->box, e) < 0)
        return -1;
    json_t *items = json_array();
    for (struct context *c = NULL; (c = context_next(x->box, c));)
        json_array_insert_new(items, 0, context_describe(c));
    return exchange_reply_page(x, items, NULL);
}

static int act_on_context(struct exchange *x, void (*act)(struct context *context), struct err *e)
{
    struct context *context =
        box_check_running(x->box, e) < 0 ? NULL : context_find(x->box, x->name, e);
    if (!context)
        return -1;
    act(context);
    return exchange_reply(x, 204, NULL);
}

static int remove_context(struct exchange *x, struct err *e)
{
    return act_on_context(x, context_remove, e);
}

static int interrupt_context(struct exchange *x, struct err *e)
{
    return act_on_context(x, cells_interrupt, e);
}

static int restart_context(struct exchange *x, struct err *e)
{
    return act_on_context(x, context_restart, e);
}

#define BOX "/v1/boxes/{id}"
#define CONTEXT BOX "/contexts/{name}"

const struct route CODE_ROUTES[] = {
    {"POST", BOX "/code", run_code, "stream", .body = BODY_JSON, .for_keys = true},
    {"POST", BOX "/contexts", create_context, .body = BODY_JSON, .for_keys = true},
    {"GET", BOX "/contexts", list_contexts, .for_keys = true},
    {"DELETE", CONTEXT, remove_context, .for_keys = true},
    {"POST", CONTEXT "/interrupt", interrupt_context, .for_keys = true},
    {"POST", CONTEXT "/restart", restart_context, .for_keys = true},
    {0},
};
