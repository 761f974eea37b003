#include "cli/build/builder.h"

#include "base/text.h"
#include "cli/build/paths.h"
#include "cli/build/wording.h"
#include "cli/fields.h"

#include <string.h>

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static json_t *env_of(const json_t *image)
{
    json_t *env = json_object(), *entry;
    size_t i;
    json_array_foreach (json_object_get(json_object_get(image, "config"), "Env"), i, entry) {
        struct slice value = json_slice(entry), name;
        if (slice_split(&value, '=', &name))
            json_object_setn_new(env, (const char *)name.ptr, name.len, json_lossy(value));
    }
    return env;
}

void stage_inherit(struct stage *s, const json_t *image)
{
    s->image = json_incref((json_t *)image);
    s->env = env_of(image);
    s->config = image ? json_deep_copy(json_object_get(image, "config")) : NULL;
    s->config = s->config ? s->config : json_object();
    json_object_del(s->config, "Env");
    s->args = json_object();
    s->directories = json_array();
}

json_t *stage_config(const struct stage *s)
{
    json_t *config = json_deep_copy(s->config), *value;
    AUTO_JSON json_t *env = json_array();
    const char *name;
    json_object_foreach (s->env, name, value)
        json_array_append_new(env, json_sprintf("%s=%s", name, json_string_value(value)));
    if (json_array_size(env))
        json_object_set(config, "Env", env);
    return config;
}

/* ENV wins over ARG, whichever came first. */
static json_t *variables_of(const struct stage *s)
{
    json_t *variables = json_copy(s->args);
    json_object_update(variables, s->env);
    return variables;
}

json_t *stage_new_variables(const struct stage *s)
{
    AUTO_JSON json_t *old = env_of(s->image);
    json_t *variables = variables_of(s), *value;
    const char *name;
    /* A box gives these only to its image's own user, which USER may have changed since. */
    const struct slice personal = slice_str("HOME USER LOGNAME");
    json_object_foreach (old, name, value)
        if (json_equal(value, json_object_get(variables, name)) &&
            !text_list_has(personal, ' ', name))
            json_object_del(variables, name);
    return variables;
}

char *stage_expand(const struct builder *b, const struct stage *s, const char *text, bool is_json,
                   struct err *e)
{
    AUTO_JSON json_t *variables = variables_of(s);
    if (!json_object_get(variables, "PATH"))
        json_object_set_new(variables, "PATH", json_string(DEFAULT_PATH));
    return wording_expand(slice_str(text), &(struct wording){variables, b->file.escape, is_json},
                          e);
}

static char *expand_word(const struct builder *b, const struct stage *s,
                         const struct instruction *in, size_t index, struct err *e)
{
    return stage_expand(b, s, json_string_value(json_array_get(in->words, index)), false, e);
}

/* The values of one ENV see only the variables from before it; those of one ARG see each other. */
static int set_variables(const struct builder *b, struct stage *s, const struct instruction *in,
                         struct err *e)
{
    AUTO_JSON json_t *set = in->verb == DO_ENV ? json_object() : json_incref(s->args);
    for (size_t i = 0; i < json_array_size(in->words); i += 2) {
        AUTO_FREE char *name = expand_word(b, s, in, i, e);
        if (!name)
            return -1;
        if (!*name || strchr(name, '='))
            return err_set(e, &ERR_INVALID, "'%.100s' cannot be a variable's name", name);
        json_t *given = in->verb == DO_ARG ? json_object_get(b->given, name) : NULL;
        if (!given && json_is_null(json_array_get(in->words, i + 1))) {
            if (json_object_get(b->globals, name))
                json_object_set(set, name, json_object_get(b->globals, name));
            continue;
        }
        AUTO_FREE char *value = given ? NULL : expand_word(b, s, in, i + 1, e);
        if (!given && !value)
            return -1;
        json_object_set_new(set, name, given ? json_incref(given) : json_lossy(slice_str(value)));
    }
    if (in->verb == DO_ENV)
        json_object_update(s->env, set);
    return 0;
}

static int set_place_or_user(const struct builder *b, struct stage *s, const struct instruction *in,
                             struct err *e)
{
    AUTO_FREE char *text = expand_word(b, s, in, 0, e);
    if (!text)
        return -1;
    if (!*text || (in->verb == DO_USER && strpbrk(text, " \t"))) {
        err_set(e, &ERR_INVALID, "'%.100s' names no %s", text,
                in->verb == DO_USER ? "user" : "directory");
        return err_remedy(e,
                          "Give one; a variable must be declared in this stage, with ARG or ENV.");
    }
    if (in->verb == DO_USER)
        return json_object_set_new(s->config, "User", json_lossy(slice_str(text)));
    AUTO_FREE char *path = paths_clean(field_text(s->config, "WorkingDir"), text);
    json_object_set_new(s->config, "WorkingDir", json_lossy(slice_str(path)));
    json_array_append_new(s->directories, json_pack("[o,s]", json_lossy(slice_str(path)),
                                                    field_text(s->config, "User")));
    return 0;
}

int stage_set(const struct builder *b, struct stage *s, const struct instruction *in, struct err *e)
{
    if (in->verb == DO_ENV || in->verb == DO_ARG)
        return set_variables(b, s, in, e);
    if (in->verb == DO_WORKDIR || in->verb == DO_USER)
        return set_place_or_user(b, s, in, e);
    s->has_own_cmd |= in->verb == DO_CMD;
    /* An inherited CMD held the arguments of another ENTRYPOINT. */
    if (!s->has_own_cmd)
        json_object_del(s->config, "Cmd");
    const char *key = in->verb == DO_CMD ? "Cmd" : "Entrypoint";
    json_object_del(s->config, key);
    if (json_array_size(in->words))
        json_object_set(s->config, key, in->words);
    return 0;
}
