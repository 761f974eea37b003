/* rpc.h: serving a set of tools over MCP, one message to an exchange. It knows nothing of what the
 * tools do, and keeps nothing between messages but the list of calls that can be cancelled. */
#pragma once

#include "daemon/api/exchange.h"

struct toolset {
    const char *name;
    /* These two return new references: a string for the model, and the array of tools/list. */
    json_t *(*instructions)(const struct exchange *x);
    json_t *(*list)(const struct exchange *x);
    /* In place of `list`, where that takes time or may change. Its steps end with {tools}. */
    void *(*begin_list)(struct exchange *x);
    struct {
        json_t *(*step)(void *listing);
        void (*release)(void *listing);
    } listing;
    /* NULL if there is no such tool. `arguments` may be NULL, and lasts as long as the call. */
    void *(*begin)(struct exchange *x, const char *name, const json_t *arguments);
    /* NULL until the exchange is woken; in the end, a new {content, isError}. */
    json_t *(*step)(void *call);
    /* It stops whatever the call still does. */
    void (*release)(void *call);
};

enum rpc_carrier {
    RPC_HTTP,
    /* For a bridge from stdio. The status is 200 or 202, and the body is a line for each message,
     * among empty ones. To cancel a call, the bridge hangs up. */
    RPC_LINES,
};

/* A handler's step, for a BODY_JSON route that has set x->box. It takes x->work. */
int rpc_serve(struct exchange *x, const struct toolset *tools, enum rpc_carrier carrier);
/* For the front's `refuse`. */
void rpc_refuse(struct exchange *x, const struct err *e);
