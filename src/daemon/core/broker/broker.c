#include "daemon/core/broker/broker.h"

#include "daemon/core/broker/server.h"
#include "policy/tools/rules.h"

#include <string.h>

/* What a server had in its memory was known only to the last daemon, so each starts afresh. */
void broker_start(void)
{
    struct box *box;
    LIST_FOREACH (box, &live_boxes, link)
        if (strcmp(box->principal, BROKER_PRINCIPAL) == 0)
            box_forget(box);
}

/* Anybody can write the label, but nobody else has the principal. */
const char *broker_client_of(const json_t *settings)
{
    if (strcmp(json_text_at(settings, "principal", ""), BROKER_PRINCIPAL) != 0)
        return NULL;
    return json_text_at(json_object_get(settings, "labels"), BROKER_CLIENT_LABEL, NULL);
}

/* There is no box yet that could ask. */
static int check_main(const json_t *main, const json_t *policy, struct err *e)
{
    if (!json_is_object(main))
        return 0;
    AUTO_JSON json_t *arguments = own_call_describe_command(main);
    if (tools_check_call(policy, TOOL_EXEC, arguments, e) < 0)
        return -1;
    if (tools_action(policy, TOOL_EXEC) == TOOL_ALLOW)
        return 0;
    err_set(e, &ERR_FORBIDDEN, "commands need approval here, so a box cannot start with one");
    return err_remedy(e, "Use `hutch create`, and then `hutch exec`.");
}

static bool is_wanted(const json_t *servers, const char *secret)
{
    const char *name;
    const json_t *spec;
    json_object_foreach ((json_t *)servers, name, spec)
        if (json_object_get(json_object_get(json_object_get(spec, "policy"), "secrets"), secret))
            return true;
    return false;
}

int broker_check_request(const json_t *body, const json_t *manifest, const struct grants *grants,
                         struct err *e)
{
    json_t *values = json_object_get(body, "server_secrets");
    json_t *servers = json_object_get(grants->policy, "servers");
    if (values && !json_is_null(values) && !json_is_object(values))
        return err_set(e, &ERR_INVALID, "server_secrets must be an object");
    const char *name;
    const json_t *item;
    json_object_foreach (values, name, item)
        if (!is_wanted(servers, name) || json_object_get(item, "command"))
            return err_set(e, &ERR_INVALID, "server_secrets.%.100s must be a value, for a server",
                           name);
    AUTO_JSON json_t *sources = json_pack("{s:O*}", "secret_values", values);
    if (grants_check_sources(sources, manifest, e) < 0)
        return -1;
    json_object_foreach (servers, name, item) {
        AUTO_GRANTS struct grants trial = {0};
        if (json_array_size(json_object_get(json_object_get(item, "policy"), "presets")) >
            json_object_size(json_object_get(item, "mirrors")))
            return err_set(e, &ERR_INVALID, "server `%s` has a preset that `mirrors` lacks", name);
        if (server_box_grants(item, body, grants->upstream, &trial, e) < 0)
            return -1;
    }
    return check_main(json_object_get(body, "main"), grants->policy, e);
}
