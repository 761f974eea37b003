#include "cli/tools/servers.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/fields.h"
#include "cli/input.h"
#include "cli/path.h"
#include "cli/secrets.h"
#include "cli/values.h"

#include <string.h>

enum { MAX_CONFIG = 1024 * 1024 };

/* ${NAME} and ${NAME:-DEFAULT} stand for the caller's variables. */
static json_t *expand(const json_t *given, struct err *e)
{
    const char *text = json_string_value(given), *start, *end;
    if (!text)
        return json_incref((json_t *)given);
    AUTO_BUF struct buf out = {.max = MAX_CONFIG};
    for (; (start = strstr(text, "${")) && (end = strchr(start, '}')); text = end + 1) {
        AUTO_FREE char *name = slice_dup(slice_of(start + 2, (size_t)(end - start - 2)));
        char *usual = strstr(name, ":-");
        if (usual)
            *usual = '\0';
        const char *value = value_of_variable(name);
        if (!value && !usual) {
            err_set(e, &ERR_INVALID, "the variable %.100s is not set", name);
            err_remedy(e, "Export it, or write ${%.100s:-DEFAULT}.", name);
            return NULL;
        }
        buf_printf(&out, "%.*s%s", (int)(start - text), text, value ? value : usual + 2);
    }
    buf_printf(&out, "%s", text);
    return json_lossy(buf_slice(&out));
}

static int expand_within(json_t *values, struct err *e)
{
    for (size_t i = 0; i < json_array_size(values); i++)
        if (json_array_set_new(values, i, expand(json_array_get(values, i), e)) < 0)
            return -1;
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at))
        if (json_object_iter_set_new(values, at, expand(json_object_iter_value(at), e)) < 0)
            return -1;
    return 0;
}

/* These programs fetch the server first. */
static void allow_its_registry(json_t *server, const char *program)
{
    struct slice name = path_name(program);
    const char *preset = slice_equals(name, "npx")                                 ? "@npm"
                         : slice_equals(name, "uvx") || slice_equals(name, "pipx") ? "@pip"
                                                                                   : NULL;
    if (preset && !json_object_get(server, "allow"))
        json_object_set_new(server, "allow", json_pack("[s]", preset));
}

/* What is left is checked as a policy's server is. */
static int convert(json_t *server, struct err *e)
{
    const char *type = json_text_at(server, "type", "stdio");
    if (!*type ||
        !text_list_has(slice_str("stdio http streamable-http streamableHttp"), ' ', type)) {
        err_set(e, &ERR_UNSUPPORTED, "the broker does not speak `%.40s`", type);
        return err_remedy(e, "Use the server's Streamable HTTP address, with the type `http`.");
    }
    if (expand_within(server, e) < 0 || expand_within(json_object_get(server, "args"), e) < 0 ||
        expand_within(json_object_get(server, "env"), e) < 0 ||
        expand_within(json_object_get(server, "headers"), e) < 0)
        return -1;
    const char *program = json_text_at(server, "command", NULL);
    if (program) {
        allow_its_registry(server, program);
        json_t *words = json_pack("[s]", program);
        if (json_array_extend(words, json_object_get(server, "args")) == 0)
            json_object_del(server, "args");
        json_object_set_new(server, "command", words);
    }
    json_object_del(server, "type");
    json_object_del(server, "disabled");
    return 0;
}

int servers_read_config(const char *path, json_t *request, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MAX_CONFIG};
    if (input_read_file(path, &text, e) < 0)
        return -1;
    /* The parser's own words would quote the file, which may hold a token. */
    json_error_t fault;
    AUTO_JSON json_t *config = json_loadb(buf_str(&text), text.len, JSON_REJECT_DUPLICATES, &fault);
    json_t *servers = json_object_get(config, "mcpServers"), *server;
    if (!json_is_object(servers)) {
        if (config)
            err_set(e, &ERR_INVALID, "%s has no `mcpServers`", path);
        else
            err_set(e, &ERR_INVALID, "%s:%d:%d: this is not strict JSON", path, fault.line,
                    fault.column);
        return err_remedy(e,
                          "Write {\"mcpServers\": {NAME: {\"command\": ..., \"args\": [...]}}}.");
    }
    const char *name;
    json_object_foreach (servers, name, server) {
        if (field_is_true(server, "disabled"))
            continue;
        if (convert(server, e) < 0)
            return -1;
        json_object_set(field_object(request, "servers"), name, server);
    }
    return 0;
}

int servers_supply(const struct local_policy *p, const struct grants *grants, json_t *request,
                   struct err *e)
{
    AUTO_JSON json_t *supplied = json_pack("{s:O*}", "env", json_object_get(request, "env"));
    struct local_policy own = *p;
    const char *name;
    const json_t *server;
    json_object_foreach (json_object_get(p->revision, "servers"), name, server) {
        own.revision = json_object_get(server, "policy");
        if (secrets_supply(&own, grants, supplied, NULL, e) < 0) /* none is from a command */
            return -1;
    }
    json_object_set(request, "server_secrets", json_object_get(supplied, "secret_values"));
    return 0;
}
