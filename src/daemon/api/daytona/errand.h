/* errand.h: for a handler that makes its native calls one after another. It uses x->work. */
#pragma once

#include "daemon/api/call.h"

#define NATIVE_BOX "/v1/boxes/{id}"
#define NATIVE_PROCESS NATIVE_BOX "/processes/{process}"
#define NATIVE_FILES NATIVE_BOX "/files"

struct errand {
    struct call *call;
    int stage;      /* the handler's own; 0 at first */
    uint32_t swept; /* the last process that errand_kill() has come to */
};

struct errand *errand_of(struct exchange *x);
/* A step of the present call, as call_step(). If there is none it begins this one, about x->box;
 * either way it takes the request. */
int errand_call(struct exchange *x, struct call_request request, struct err *e);
/* The reply, valid until the call is ended. */
json_t *errand_reply(struct exchange *x);
/* So that another can follow. */
void errand_end_call(struct exchange *x);
/* A step: kills all that was started by each process after `swept` with this tag, ended or not.
 * A NULL tag stands for every process but the main one. */
int errand_kill(struct exchange *x, const char *tag, struct err *e);
