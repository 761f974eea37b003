#include "cli/build/builder.h"

#include "base/fd.h"
#include "cli/build/wording.h"
#include "cli/image/obtain.h"
#include "cli/print.h"
#include "wire/image_name.h"

#include <string.h>

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "unknown"
#endif

#define AUTO_STAGE __attribute__((cleanup(stage_free)))

static void stage_free(struct stage *s)
{
    json_t *const parts[] = {s->image, s->config, s->env, s->args, s->directories};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        json_decref(parts[i]);
}

static const char *name_of(const struct builder *b, const struct stage *s)
{
    return json_string_value(json_array_get(b->file.items[s->first].words, 1));
}

static struct stage *stage_named(struct builder *b, const char *name)
{
    for (struct stage *s = b->stages; s < b->stages + b->stage_count; s++)
        if (name_of(b, s) && strcasecmp(name_of(b, s), name) == 0)
            return s;
    return NULL;
}

static int find_stages(struct builder *b, struct err *e)
{
    AUTO_STAGE struct stage top = {0};
    stage_inherit(&top, NULL);
    b->globals = json_incref(top.args);
    for (const char *const *side = (const char *const[]){"BUILD", "TARGET", NULL}; *side; side++) {
        const char *const facts[][2] = {
            {"OS", "linux"}, {"ARCH", ARCHITECTURE}, {"PLATFORM", "linux/" ARCHITECTURE}};
        for (size_t i = 0; i < ARRAY_LEN(facts); i++) {
            AUTO_FREE char *name = mem_format("%s%s", *side, facts[i][0]);
            json_object_set_new(b->globals, name, json_string(facts[i][1]));
        }
    }
    for (size_t i = 0; i < b->file.count; i++) {
        const struct instruction *in = &b->file.items[i];
        const char *name = json_string_value(json_array_get(in->words, 1));
        if (in->verb == DO_FROM && name && stage_named(b, name)) {
            err_set(e, &ERR_INVALID, "there is already a stage called %.100s", name);
            return dockerfile_blame(&b->file, in->line, e);
        }
        if (in->verb == DO_FROM)
            b->stages[b->stage_count++].first = i;
        if (b->stage_count)
            b->stages[b->stage_count - 1].end = i + 1;
        else if (stage_set(b, &top, in, e) < 0)
            return dockerfile_blame(&b->file, in->line, e);
    }
    return 0;
}

/* What FROM or --from names; NULL, with no error, if the instruction has neither. */
static int source_of(struct builder *b, const struct stage *s, const struct instruction *in,
                     char **name, struct stage **earlier, struct err *e)
{
    const char *typed = in->verb == DO_FROM ? json_string_value(json_array_get(in->words, 0))
                                            : in->flags[COPY_FROM];
    *earlier = NULL;
    if (!typed)
        return 0;
    *name =
        wording_expand(slice_str(typed), &(struct wording){b->globals, b->file.escape, false}, e);
    if (!*name)
        return -1;
    if (!**name) {
        err_set(e, &ERR_INVALID, "%.100s is empty", typed);
        return err_remedy(e, "Declare its variable with an ARG before the first FROM.");
    }
    uint64_t number;
    bool is_number = in->verb == DO_COPY && slice_to_u64(slice_str(*name), &number);
    struct stage *found =
        is_number ? b->stages + min_u64(number, b->stage_count) : stage_named(b, *name);
    if (found && found < s)
        *earlier = found;
    else if (found && in->verb == DO_COPY)
        return err_set(e, &ERR_INVALID, "--from=%.100s is not an earlier stage", *name);
    if (*earlier || strcmp(*name, IMAGE_HOST) == 0 || image_id_digits(*name))
        return 0;
    return image_name_parse(*name, &(struct image_name){0}, e);
}

/* Checks every source of these stages, and marks the stages that they need. */
static int find_needs(struct builder *b, struct stage *target, bool *needed, struct err *e)
{
    needed[target - b->stages] = true;
    for (size_t n = (size_t)(target - b->stages) + 1; n-- > 0;) {
        const struct stage *s = &b->stages[n];
        for (size_t i = s->first; needed[n] && i < s->end; i++) {
            AUTO_FREE char *name = NULL;
            struct stage *earlier;
            if (source_of(b, s, &b->file.items[i], &name, &earlier, e) < 0)
                return dockerfile_blame(&b->file, b->file.items[i].line, e);
            if (earlier)
                needed[earlier - b->stages] = true;
        }
    }
    return 0;
}

static int begin_from(struct builder *b, const char *name, const struct stage *earlier,
                      struct stage *out, struct err *e)
{
    if (earlier) {
        stage_inherit(out, earlier->image);
        return json_object_update(out->args, earlier->args);
    }
    if (strcmp(name, IMAGE_HOST) == 0) {
        stage_inherit(out, NULL);
        return 0;
    }
    const struct image_wish wish = {name, b->args, b->quiet, .any_name = true};
    AUTO_JSON json_t *image =
        strcmp(name, "scratch") == 0 ? step_scratch(b, e) : image_ensure(b->conn, &wish, e);
    if (image)
        stage_inherit(out, image);
    return image ? 0 : -1;
}

static int follow(struct builder *b, struct stage *s, const struct instruction *in, struct err *e)
{
    AUTO_FREE char *name = NULL;
    struct stage *earlier;
    if (source_of(b, s, in, &name, &earlier, e) < 0)
        return -1;
    if (in->verb == DO_RUN)
        return step_run(b, s, in, e);
    if (in->verb != DO_COPY) {
        step_announce(b, in, "");
        return name ? begin_from(b, name, earlier, s, e) : stage_set(b, s, in, e);
    }
    AUTO_STAGE struct stage from = {0};
    if (name && begin_from(b, name, earlier, &from, e) < 0)
        return -1;
    return step_copy(b, s, in, name ? &from : NULL, e);
}

static int build_stage(struct builder *b, struct stage *s, struct err *e)
{
    for (size_t i = s->first; i < s->end; i++)
        if (follow(b, s, &b->file.items[i], e) < 0)
            return dockerfile_blame(&b->file, b->file.items[i].line, e);
    return step_settle(b, s, e) < 0 ? dockerfile_blame(&b->file, b->file.items[s->end - 1].line, e)
                                    : 0;
}

static bool declares(const struct dockerfile *file, const char *name)
{
    for (const struct instruction *in = file->items; in < file->items + file->count; in++)
        for (size_t i = 0; in->verb == DO_ARG && i < json_array_size(in->words); i += 2)
            if (strcmp(json_string_value(json_array_get(in->words, i)), name) == 0)
                return true;
    return false;
}

static struct stage *find_target(struct builder *b, struct err *e)
{
    const char *name = args_text(b->args, OPT_TARGET);
    struct stage *target = name ? stage_named(b, name) : &b->stages[b->stage_count - 1];
    if (target)
        return target;
    AUTO_BUF struct buf names = {.max = 300};
    for (const struct stage *s = b->stages; s < b->stages + b->stage_count; s++)
        if (name_of(b, s))
            buf_printf(&names, ", %s", name_of(b, s));
    err_set(e, &ERR_INVALID, "%s has no stage called %.100s", b->file.name, name);
    err_remedy(e, "Name one with `FROM IMAGE AS NAME`%s%s.", names.len ? "; there are" : "",
               buf_str(&names) + (names.len > 0));
    return NULL;
}

json_t *builder_run(struct builder *b, struct err *e)
{
    bool needed[DOCKERFILE_MAX_STAGES] = {0};
    struct stage *target = find_stages(b, e) < 0 ? NULL : find_target(b, e);
    if (!target || find_needs(b, target, needed, e) < 0 ||
        step_boxes_prepare(b->args, &b->boxes, e) < 0)
        return NULL;
    const char *name;
    const json_t *value;
    json_object_foreach (b->given, name, value)
        if (!declares(&b->file, name))
            print_note("warning: no ARG takes --build-arg %s", name);
    for (struct stage *s = b->stages; s <= target; s++)
        if (needed[s - b->stages] && build_stage(b, s, e) < 0)
            return NULL;
    return json_incref(target->image);
}

void builder_free(struct builder *b)
{
    for (size_t i = 0; i < b->stage_count; i++)
        stage_free(&b->stages[i]);
    step_boxes_free(&b->boxes);
    json_decref(b->given);
    json_decref(b->globals);
    fd_drop(&b->context_fd);
    dockerignore_free(&b->ignore);
    dockerfile_free(&b->file);
}
