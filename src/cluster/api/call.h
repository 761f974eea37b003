/* call.h: a request to the API server, repeated for as long as its failure may pass. So it must be
 * one that can be repeated. Only a few are under way at a time; the others wait their turn. */
#pragma once

#include "loop/loop.h"
#include "json/json.h"

struct call {
    int outcome;         /* 0 until the owner is woken; then 1 with `reply`, or -1 */
    long status;         /* of the last answer, or 0 if there was none */
    int64_t retry_after; /* how long that asked us to wait, which binds a new call too */
    json_t *reply;
    struct err failure; /* of the last try, also while it goes on; no kind if there was none */
};

/* `body` may be NULL, and stays the caller's. It gives up after about `patience`. */
struct call *call_start(const char *method, const char *path, const json_t *body, int64_t patience,
                        struct task *owner);
/* Abandons it, though the server may still act on it. Accepts NULL. */
void call_release(struct call **call);
