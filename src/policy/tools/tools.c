#include "base/mem.h"
#include "policy/part.h"
#include "policy/tools/behalf.h"
#include "policy/tools/rules.h"
#include "policy/tools/servers.h"
#include "json/list.h"

#include <string.h>

static void add_layer(json_t *revision, json_t *layer)
{
    if (!json_object_get(revision, "tools"))
        json_object_set_new(revision, "tools", json_array());
    list_add(json_object_get(revision, "tools"), layer);
}

static bool mentions(const json_t *rules, const char *server)
{
    const char *pattern;
    const json_t *rule;
    size_t len = strlen(server);
    json_object_foreach ((json_t *)rules, pattern, rule)
        if (*pattern == '*' || (strncmp(pattern, server, len) == 0 && pattern[len] == '.'))
            return true;
    return false;
}

static int compile(const struct policy_inputs *inputs, const json_t *profile, json_t *revision,
                   struct err *e)
{
    if (servers_compile(inputs, profile, revision, e) < 0)
        return -1;
    const json_t *rules = json_object_get(profile, "tools"), *server;
    AUTO_JSON json_t *layer = json_is_object(rules) ? json_deep_copy(rules) : json_object();
    /* Whoever brings a server means it to be used, unless the profile says how. */
    const char *name;
    json_object_foreach ((json_t *)servers_of_request(inputs), name, server) {
        AUTO_FREE char *all = mem_format("%s.*", name);
        if (!mentions(rules, name))
            json_object_set_new(layer, all, json_string(TOOL_ACTIONS[TOOL_ALLOW]));
    }
    if (json_object_size(layer) || json_object_get(revision, "servers"))
        add_layer(revision, json_incref(layer));
    return behalf_compile(inputs, revision, e);
}

static int bound(const json_t *ceiling, bool is_principals, json_t *revision, struct err *e)
{
    const json_t *rules = json_object_get(ceiling, "tools");
    const json_t *servers = json_object_get(ceiling, "servers");
    if (rules)
        add_layer(revision, json_is_object(rules) ? json_deep_copy(rules) : json_object());
    return servers ? servers_bound(servers, is_principals, revision, e) : 0;
}

const struct policy_part TOOLS_PART = {compile, bound};
