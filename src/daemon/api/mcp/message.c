#include "daemon/api/mcp/message.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define VERSION_KEY MCP_META "protocolVersion"
#define CAPABILITIES_KEY MCP_META "clientCapabilities"
#define VERSION_HEADER "MCP-Protocol-Version"

enum { LONGEST_ID = 1024 };

static const char *const OLD_VERSIONS[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

json_t *rpc_error(enum rpc_code code, const char *fmt, ...)
{
    char text[1024];
    va_list values;
    va_start(values, fmt);
    vsnprintf(text, sizeof text, fmt, values);
    va_end(values);
    return json_pack("{s:i,s:o}", "code", code, "message", json_lossy(slice_str(text)));
}

json_t *rpc_response(json_t *id, const char *outcome, json_t *value)
{
    return json_pack("{s:s,s:O?,s:o}", "jsonrpc", "2.0", "id", id, outcome, value);
}

const char *message_word(const json_t *object, const char *key)
{
    return json_plain_text(json_object_get(object, key));
}

static const char *find_old_version(struct slice name)
{
    for (size_t i = 0; i < ARRAY_LEN(OLD_VERSIONS); i++)
        if (slice_equals(name, OLD_VERSIONS[i]))
            return OLD_VERSIONS[i];
    return NULL;
}

const char *message_agree_version(const char *asked)
{
    const char *known = find_old_version(slice_str(asked));
    return known ? known : OLD_VERSIONS[0];
}

static json_t *refuse_version(struct slice asked)
{
    json_t *error =
        rpc_error(RPC_UNSUPPORTED_VERSION, "Unsupported protocol version. Use " MCP_NEW_VERSION
                                           ", or begin with `initialize` for an older one.");
    json_object_set_new(
        error, "data",
        json_pack("{s:[s],s:o}", "supported", MCP_NEW_VERSION, "requested", json_lossy(asked)));
    return error;
}

static bool header_says(struct slice value, const char *expected)
{
    struct slice encoded = value;
    if (!slice_skip(&encoded, "=?base64?") || !slice_ends_with(encoded, "?="))
        return slice_equals(value, expected);
    AUTO_BUF struct buf decoded = {.max = encoded.len};
    return text_base64_decode(&decoded, slice_of(encoded.ptr, encoded.len - 2)) &&
           slice_equals(buf_slice(&decoded), expected);
}

/* A proxy may route or judge by these, so each must be there once and agree with the body. */
static json_t *check_headers(const struct http_head *head, const struct message *m)
{
    bool is_named = strcmp(m->method, "tools/call") == 0;
    const char *const mirrors[][2] = {
        {VERSION_HEADER, message_word(m->meta, VERSION_KEY)},
        {"Mcp-Method", m->method},
        {"Mcp-Name", is_named ? message_word(m->params, "name") : NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(mirrors); i++) {
        size_t given = 0, right = 0;
        for (size_t h = 0; mirrors[i][1] && h < head->header_count; h++) {
            if (slice_equals_nocase(head->headers[h].name, mirrors[i][0])) {
                given++;
                right += header_says(head->headers[h].value, mirrors[i][1]);
            }
        }
        if (mirrors[i][1] && (given != 1 || right != 1))
            return rpc_error(RPC_HEADER_MISMATCH,
                             "The header %s must be sent once, and say '%.100s' as the body does.",
                             mirrors[i][0], mirrors[i][1]);
    }
    return NULL;
}

static json_t *check_new_request(const struct http_head *head, const struct message *m)
{
    const char *version = message_word(m->meta, VERSION_KEY);
    if (!version || !json_is_object(json_object_get(m->meta, CAPABILITIES_KEY)))
        return rpc_error(RPC_INVALID_PARAMS, "params._meta must have the string " VERSION_KEY
                                             " and the object " CAPABILITIES_KEY ".");
    json_t *mismatch = head ? check_headers(head, m) : NULL;
    if (mismatch)
        return mismatch;
    return strcmp(version, MCP_NEW_VERSION) == 0 ? NULL : refuse_version(slice_str(version));
}

static json_t *check_generation(const struct http_head *head, struct message *m)
{
    struct slice announced;
    /* A handshake has yet to agree on a version, whatever its header says. */
    bool has_header = head && http_find_header(head, VERSION_HEADER, &announced) &&
                      strcmp(m->method, "initialize") != 0;
    m->is_new = json_object_get(m->meta, VERSION_KEY) ||
                strcmp(m->method, "server/discover") == 0 ||
                (has_header && slice_equals(announced, MCP_NEW_VERSION));
    if (m->is_new)
        return m->id ? check_new_request(head, m) : NULL;
    return has_header && !find_old_version(announced) ? refuse_version(announced) : NULL;
}

json_t *message_read(json_t *body, const struct http_head *head, struct message *out)
{
    *out = (struct message){.method = ""};
    if (!json_is_object(body))
        return rpc_error(RPC_INVALID_REQUEST, "Send one JSON-RPC object at a time, and no batch.");
    json_t *id = json_object_get(body, "id");
    if (json_is_integer(id) || (json_is_string(id) && json_string_length(id) <= LONGEST_ID))
        out->id = id;
    const char *version = message_word(body, "jsonrpc"), *method = message_word(body, "method");
    if (!version || strcmp(version, "2.0") != 0)
        return rpc_error(RPC_INVALID_REQUEST, "jsonrpc must be \"2.0\".");
    if (!method && (json_object_get(body, "result") || json_object_get(body, "error"))) {
        out->id = NULL;
        return NULL;
    }
    out->params = json_object_get(body, "params");
    if (!method || (out->params && !json_is_object(out->params)) || (id && !out->id))
        return rpc_error(RPC_INVALID_REQUEST,
                         "method must be a string, params an object, and id a whole number or a "
                         "string of at most %d bytes.",
                         LONGEST_ID);
    out->method = method;
    out->meta = json_object_get(out->params, "_meta");
    return check_generation(head, out);
}
