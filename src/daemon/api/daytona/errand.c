#include "daemon/api/daytona/errand.h"

#include <stdlib.h>

static void errand_free(void *work)
{
    struct errand *errand = work;
    call_drop(&errand->call);
    free(errand);
}

struct errand *errand_of(struct exchange *x)
{
    return x->work ? x->work : exchange_begin_work(x, sizeof(struct errand), errand_free);
}

int errand_call(struct exchange *x, struct call_request request, struct err *e)
{
    struct errand *errand = errand_of(x);
    if (errand->call) {
        json_decref(request.query);
        json_decref(request.body);
    } else {
        request.id = x->box ? x->box->id : NULL;
        errand->call = call_begin(x, request);
    }
    return call_step(errand->call, e);
}

json_t *errand_reply(struct exchange *x)
{
    return call_reply(errand_of(x)->call);
}

void errand_end_call(struct exchange *x)
{
    call_drop(&errand_of(x)->call);
}

static bool find_victim(struct box *box, const char *tag, uint32_t *id)
{
    for (;;) {
        AUTO_PROCESS struct process *p = process_next(box, *id, true);
        if (!p)
            return false;
        *id = p->id;
        bool is_main = p->id == BOX_MAIN_PROCESS && box_has_setting(box, "main");
        if (p->run == box->runs && (tag ? slice_equals(json_slice(p->tag), tag) : !is_main))
            return true;
    }
}

int errand_kill(struct exchange *x, const char *tag, struct err *e)
{
    struct errand *errand = errand_of(x);
    while (errand->call || find_victim(x->box, tag, &errand->swept)) {
        int outcome = errand_call(
            x, (struct call_request){"DELETE", NATIVE_PROCESS, .process = errand->swept}, e);
        /* The guest forgets the oldest. */
        if (outcome == 0 || (outcome < 0 && e->kind != &ERR_NO_PROCESS))
            return outcome;
        errand_end_call(x);
    }
    return 1;
}
