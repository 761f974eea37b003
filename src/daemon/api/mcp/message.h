/* message.h: one JSON-RPC message of MCP, in either generation. The older one begins with
 * `initialize`; in the newer one, each request names its version in params._meta. */
#pragma once

#include "daemon/api/exchange.h"

#define MCP_NEW_VERSION "2026-07-28"
#define MCP_META "io.modelcontextprotocol/"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_REFUSED = -32000,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
};

/* It borrows from the JSON. */
struct message {
    json_t *id;         /* NULL if it wants no answer */
    const char *method; /* empty for a response */
    json_t *params, *meta;
    bool is_new;
};

/* Returns NULL, or the error object that refuses it. `head` is NULL if it did not come by HTTP. */
json_t *message_read(json_t *body, const struct http_head *head, struct message *out);
/* The version of the older generation to agree on. */
const char *message_agree_version(const char *asked);
/* NULL unless the member is a string without NUL. */
const char *message_word(const json_t *object, const char *key);

json_t *rpc_error(enum rpc_code code, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* `outcome` is "result" or "error". Takes value; id may be NULL. */
json_t *rpc_response(json_t *id, const char *outcome, json_t *value);
