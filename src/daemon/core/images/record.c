/* A helper reads hostile archives, so nothing that it says is stored or acted on unchecked. */
#include "daemon/core/images/work.h"

#include "base/mem.h"
#include "wire/launcher.h"

enum { MAX_RECORD = 1024 * 1024 };

static bool is_text(const json_t *value)
{
    return json_plain_text(value);
}

static bool is_list(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_text(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static bool is_count(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static bool is_id(const json_t *value)
{
    return is_text(value) && image_digest_is_valid(json_string_value(value));
}

static bool is_tree(const json_t *value)
{
    return is_text(value) && tree_id_is_valid(json_string_value(value));
}

static bool is_flag(const json_t *value)
{
    return json_is_boolean(value);
}

static bool is_config(const json_t *value);

struct member {
    const char *key;
    bool (*is_sound)(const json_t *value);
    bool optional;
};

static const struct member CONFIG[] = {
    {"Env", is_list, true},        {"WorkingDir", is_text, true}, {"User", is_text, true},
    {"Entrypoint", is_list, true}, {"Cmd", is_list, true},        {0},
};
static const struct member IMAGE[] = {
    {"id", is_id, false},         {"tree", is_tree, false},    {"on_host", is_flag, false},
    {"size", is_count, false},    {"layers", is_count, false}, {"created", is_text, true},
    {"config", is_config, false}, {"name", is_text, true},     {0},
};
static const struct member *const RESULTS[] = {
    [IMAGE_PULL] = (const struct member[]){{"id", is_id, false}, {"warnings", is_list, true}, {0}},
    [IMAGE_UNPACK] = IMAGE,
    [IMAGE_IMPORT] = IMAGE,
    [IMAGE_EXPORT] = (const struct member[]){{"size", is_count, false}, {0}},
    [IMAGE_COMMIT] = IMAGE,
    [IMAGE_COLLECT] = (const struct member[]){{"freed", is_count, false}, {0}},
};

/* Copies the members to out, which may be NULL. Returns the key of one that is unsound. */
static const char *take_members(const struct member *members, const json_t *object, json_t *out)
{
    for (const struct member *member = members; member->key; member++) {
        json_t *value = json_object_get(object, member->key);
        if (member->optional && (!value || json_is_null(value)))
            continue;
        if (!member->is_sound(value))
            return member->key;
        if (out)
            json_object_set(out, member->key, value);
    }
    return NULL;
}

static bool is_config(const json_t *value)
{
    return json_is_object(value) && !take_members(CONFIG, value, NULL);
}

json_t *image_result_check(enum image_job job, bool wants_memory, const json_t *result,
                           struct err *e)
{
    AUTO_JSON json_t *checked = json_object();
    const char *unsound = take_members(RESULTS[job], result, checked);
    if (unsound) {
        err_set(e, &ERR_INTERNAL, "the image helper's result has no sound '%s'", unsound);
        return NULL;
    }
    AUTO_BUF struct buf text = {.max = MAX_RECORD};
    json_write(&text, checked);
    if (text.overflowed) {
        err_set(e, &ERR_BAD_IMAGE, "the image's configuration is larger than 1 MiB");
        return NULL;
    }
    /* It is no part of the image. Whoever has asked for it checks it. */
    if (job == IMAGE_IMPORT && wants_memory && json_is_object(json_object_get(result, "memory")))
        json_object_set(checked, "memory", json_object_get(result, "memory"));
    return json_incref(checked);
}
