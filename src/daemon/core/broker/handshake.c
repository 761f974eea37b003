/* Agreeing on a protocol with a server, and fetching its tools. */
#include "daemon/core/broker/server.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/core/broker/mirror.h"
#include "daemon/core/events.h"
#include "policy/tools/rules.h"

#include <stdio.h>
#include <string.h>

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-./"

enum { MAX_TOOLS = 1024, LEAST_PAGE = 16 * 1024 };

void handshake_begin(struct server *s)
{
    query_send(&s->own, s, "initialize",
               json_pack("{s:s,s:{},s:{s:s,s:s}}", "protocolVersion", SERVER_OLD_VERSION,
                         "capabilities", "clientInfo", "name", "hutch", "version", HUTCH_VERSION),
               &s->task);
    server_enter(s, SERVER_GREETING);
}

void handshake_list(struct server *s)
{
    json_decref(s->listed);
    s->listed = json_object();
    s->listed_bytes = 0;
    query_send(&s->own, s, "tools/list", json_object(), &s->task);
    server_enter(s, SERVER_LISTING);
}

/* One that will have no `initialize` may be of the generation that needs none. */
static int hear_greeting(struct server *s, const json_t *result, struct err *e)
{
    const char *version = result ? json_text_at(result, "protocolVersion", "") : SERVER_NEW_VERSION;
    if (strlen(version) != strlen(SERVER_NEW_VERSION) || version[strspn(version, "0123456789-")])
        return err_set(e, &ERR_SERVER, "it named no version of the protocol");
    snprintf(s->version, sizeof s->version, "%s", version);
    if (result)
        server_notify(s, "notifications/initialized", NULL);
    query_drop(&s->own, false);
    server_enter(s, SERVER_GREETED);
    return 0;
}

/* What has no proper name or schema is left out, and so is what the broker would not honour. */
static json_t *read_tool(const json_t *given)
{
    static const char *const texts[] = {"title", "description"};
    static const char *const objects[] = {"inputSchema", "outputSchema", "annotations"};
    const json_t *name = json_object_get(given, "name");
    size_t len = json_string_length(name);
    if (!len || len > TOOL_MAX_NAME || strspn(json_string_value(name), NAME_BYTES) != len ||
        strcmp(json_text_at(json_object_get(given, "inputSchema"), "type", ""), "object") != 0)
        return NULL;
    json_t *tool = json_pack("{s:O}", "name", name);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        if (json_is_string(json_object_get(given, texts[i])))
            json_object_set(tool, texts[i], json_object_get(given, texts[i]));
    for (size_t i = 0; i < ARRAY_LEN(objects); i++)
        if (json_is_object(json_object_get(given, objects[i])))
            json_object_set(tool, objects[i], json_object_get(given, objects[i]));
    return tool;
}

static bool can_be_called(const struct server *s, const json_t *tool)
{
    struct err e;
    if (s->carrier != &CARRIER_REMOTE || !server_is_new(s) ||
        mirror_check(json_object_get(tool, "inputSchema"), &e) == 0)
        return true;
    /* Not at each listing, which a server can ask for as often as it likes. */
    if (!s->count.listings)
        log_line("the tool %s.%s is left out: %s", s->name, json_text_at(tool, "name", ""),
                 e.cause);
    return false;
}

static void conclude(struct server *s)
{
    json_decref(s->tools);
    json_decref(s->digest);
    s->tools = s->listed;
    s->listed = NULL;
    s->digest = grants_hash(s->tools);
    s->listed_at = clock_steady_ms();
    s->count.listings++;
    s->is_accepted = false;
    s->retry_at = 0;
    if (!s->has_been_ready)
        events_add(
            s->client, "server.started", SOURCE_HOST,
            json_pack("{s:s,s:s,s:O}", "server", s->name, "box", s->box->id, "digest", s->digest));
    query_drop(&s->own, false);
    server_enter(s, SERVER_READY);
}

static int hear_page(struct server *s, const json_t *result, struct err *e)
{
    const json_t *tools = json_object_get(result, "tools"), *given;
    json_t *cursor = json_object_get(result, "nextCursor");
    if (!json_is_array(tools))
        return err_set(e, &ERR_SERVER, "it gave no list of tools");
    size_t i;
    json_array_foreach (tools, i, given) {
        AUTO_JSON json_t *tool = read_tool(given);
        if (tool && can_be_called(s, tool))
            json_object_set(s->listed, json_text_at(given, "name", ""), tool);
    }
    if (s->listed_bytes > SERVER_MAX_MESSAGE || json_object_size(s->listed) > MAX_TOOLS)
        return err_set(e, &ERR_SERVER, "its list has more than %d tools, or 4 MiB", MAX_TOOLS);
    s->listed_bytes += LEAST_PAGE; /* so that empty pages end too */
    if (json_string_length(cursor))
        query_send(&s->own, s, "tools/list", json_pack("{s:O}", "cursor", cursor), &s->task);
    else
        conclude(s);
    return 0;
}

int handshake_step(struct server *s, struct err *e)
{
    if (s->state == SERVER_GREETED && s->carrier->is_in_order(s))
        handshake_list(s);
    if (s->own.state == QUERY_FAILED) {
        *e = s->own.failure;
        return -1;
    }
    if (s->own.state != QUERY_ANSWERED)
        return 0;
    const json_t *result = json_object_get(s->own.response, "result");
    return s->state == SERVER_GREETING ? hear_greeting(s, result, e) : hear_page(s, result, e);
}
