#include "policy/tools/rules.h"

#include "base/mem.h"
#include "base/text.h"
#include "policy/tools/glob.h"
#include "policy/tools/schema.h"

#include <string.h>

const char *const TOOL_ACTIONS[] = {"allow", "ask", "deny", NULL};

bool tools_are_built_in(struct slice server)
{
    return slice_equals(server, "box") || slice_equals(server, "drive") ||
           slice_equals(server, "memory") || slice_equals(server, "hutch") ||
           slice_equals(server, "request_host") || slice_equals(server, "request_budget");
}

/* The exact name, or else the longest prefix. A bare `*` leaves a box's own calls alone. */
static const json_t *find_rule(const json_t *layer, const char *tool)
{
    const json_t *best = json_object_get(layer, tool), *rule;
    if (best)
        return best;
    size_t least = text_starts_with(tool, "box.") ? strlen("box.") : 0;
    const char *pattern;
    json_object_foreach ((json_t *)layer, pattern, rule) {
        size_t len = strcspn(pattern, "*");
        if (pattern[len] && len >= least && strncmp(pattern, tool, len) == 0) {
            best = rule;
            least = len;
        }
    }
    return best;
}

static enum tool_action action_of(const json_t *rule)
{
    const char *word =
        json_is_string(rule) ? json_string_value(rule) : json_text_at(rule, "action", "allow");
    return strcmp(word, "allow") == 0 ? TOOL_ALLOW
           : strcmp(word, "ask") == 0 ? TOOL_ASK
                                      : TOOL_DENY;
}

/* Whether it can do what a command can, and so must not be a way round what binds those. */
static bool rivals_commands(const char *tool)
{
    return strcmp(tool, TOOL_CODE) == 0 || strcmp(tool, TOOL_BROWSER) == 0 ||
           strcmp(tool, TOOL_DESKTOP) == 0;
}

static bool shuts_out_code(const json_t *layer, const char *tool)
{
    const json_t *rule = rivals_commands(tool) ? find_rule(layer, TOOL_EXEC) : NULL;
    return rule &&
           (action_of(rule) != TOOL_ALLOW || json_object_size(json_object_get(rule, "args")));
}

bool tools_have_rule(const json_t *revision, const char *tool)
{
    size_t i;
    const json_t *layer;
    json_array_foreach (json_object_get(revision, "tools"), i, layer)
        if (find_rule(layer, tool) || shuts_out_code(layer, tool))
            return true;
    return false;
}

enum tool_action tools_action(const json_t *revision, const char *tool)
{
    const json_t *layers = json_object_get(revision, "tools"), *layer;
    bool is_built_in = tools_are_built_in(slice_of(tool, strcspn(tool, ".")));
    enum tool_action strictest = is_built_in || json_array_size(layers) ? TOOL_ALLOW : TOOL_DENY;
    size_t i;
    json_array_foreach (layers, i, layer) {
        const json_t *rule = find_rule(layer, tool);
        enum tool_action action = rule                                          ? action_of(rule)
                                  : is_built_in && !shuts_out_code(layer, tool) ? TOOL_ALLOW
                                                                                : TOOL_DENY;
        strictest = action > strictest ? action : strictest;
    }
    return strictest;
}

json_t *tools_gather(const json_t *revision, const char *tool, const char *key)
{
    json_t *all = json_array();
    size_t i;
    const json_t *layer;
    json_array_foreach (json_object_get(revision, "tools"), i, layer)
        json_array_append(all, json_object_get(find_rule(layer, tool), key));
    return all;
}

static bool is_ascii(const char *text)
{
    while (*text && (uint8_t)*text < 0x80)
        text++;
    return !*text;
}

/* Some servers' parsers ignore case, even beyond ASCII, or read a dot in a name as a rule does. */
static bool has_lookalike(const json_t *object, const char *name)
{
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (strcmp(key, name) != 0 &&
            (slice_equals_nocase(slice_of(key, strcspn(key, ".")), name) || !is_ascii(key)))
            return true;
    return false;
}

static bool fits_a_pattern(const json_t *patterns, const json_t *value)
{
    struct slice text = json_slice(value);
    if (!json_is_string(value) || memchr(text.ptr, '\0', text.len) ||
        text_list_has(text, '/', ".."))
        return false;
    if (json_is_string(patterns))
        return glob_matches(json_string_value(patterns), text);
    for (size_t i = 0; i < json_array_size(patterns); i++)
        if (glob_matches(json_string_value(json_array_get(patterns, i)), text))
            return true;
    return false;
}

static bool item_fits(const json_t *limit, const json_t *value)
{
    const json_t *choices = json_object_get(limit, "in"),
                 *patterns = json_object_get(limit, "matches");
    const json_t *least = json_object_get(limit, "min"), *most = json_object_get(limit, "max");
    const json_t *longest = json_object_get(limit, "max_length");
    bool is_listed = !choices;
    for (size_t i = 0; i < json_array_size(choices); i++)
        is_listed = is_listed || schema_same(json_array_get(choices, i), value);
    double number = json_number_value(value);
    return is_listed && (!patterns || fits_a_pattern(patterns, value)) &&
           (!least || (json_is_number(value) && number >= json_number_value(least))) &&
           (!most || (json_is_number(value) && number <= json_number_value(most))) &&
           (!longest || (json_is_string(value) &&
                         (double)json_string_length(value) <= json_number_value(longest)));
}

static bool value_fits(const json_t *limit, const json_t *value)
{
    bool is_optional = json_is_true(json_object_get(limit, "optional"));
    const json_t *exact = json_object_get(limit, "equals");
    if (json_is_true(json_object_get(limit, "absent")))
        return !value;
    if (!value)
        return is_optional;
    if (exact)
        return schema_same(exact, value);
    if (!json_is_array(value))
        return item_fits(limit, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!item_fits(limit, json_array_get(value, i)))
            return false;
    /* To many servers, an empty list means everything. */
    return json_array_size(value) > 0 || is_optional;
}

static bool argument_fits(const char *path, const json_t *limit, const json_t *value,
                          bool *is_missing)
{
    struct slice rest = slice_str(path), part;
    for (bool more = true; more && value;) {
        more = slice_split(&rest, '.', &part);
        AUTO_FREE char *name = slice_dup(part);
        if (!json_is_object(value) || has_lookalike(value, name))
            return false;
        value = json_object_get(value, name);
    }
    *is_missing = !value;
    return value_fits(limit, value);
}

static int check_limits(const json_t *limits, const char *tool, const json_t *arguments,
                        struct err *e)
{
    const char *path;
    const json_t *limit;
    json_object_foreach ((json_t *)limits, path, limit) {
        bool is_missing = false;
        if (argument_fits(path, limit, arguments, &is_missing))
            continue;
        AUTO_FREE char *text = json_dumps(limit, JSON_COMPACT);
        err_set(e, &ERR_FORBIDDEN, "the policy does not allow %s %s `%s`", tool,
                is_missing ? "without" : "with this", path);
        return err_remedy(e, "Its rule for that argument is %.300s.", text);
    }
    /* With LD_PRELOAD or BASH_ENV, an allowed program would run anything. */
    if (json_object_size(limits) && strcmp(tool, TOOL_EXEC) == 0 &&
        json_object_get(arguments, "env") && !json_object_get(limits, "env")) {
        err_set(e, &ERR_FORBIDDEN, "the policy does not allow %s with `env`", tool);
        return err_remedy(e, "Leave the variables out, or have them listed in its rule.");
    }
    return 0;
}

static int check_call(const json_t *revision, const char *tool, const json_t *arguments,
                      struct err *e)
{
    if (tools_action(revision, tool) == TOOL_DENY) {
        err_set(e, &ERR_FORBIDDEN, "the policy does not allow %s", tool);
        return err_remedy(e, "Ask the operator to allow it under `tools`, in the profile and in "
                             "each ceiling that has that key.");
    }
    AUTO_JSON json_t *all = tools_gather(revision, tool, "args");
    for (size_t i = 0; i < json_array_size(all); i++)
        if (check_limits(json_array_get(all, i), tool, arguments, e) < 0)
            return -1;
    return 0;
}

int tools_check_call(const json_t *revision, const char *tool, const json_t *arguments,
                     struct err *e)
{
    if (check_call(revision, tool, arguments, e) == 0)
        return 0;
    const char *user = json_text_at(revision, "on_behalf_of", NULL);
    if (!user)
        return -1;
    struct err why = *e;
    err_set(e, why.kind, "the box acts for '%.100s', and %.380s", user, why.cause);
    return err_remedy(e, "%s", why.remedy);
}
