#include "daemon/api/e2b/e2b.h"

#include "base/mem.h"

#include <stdlib.h>

enum { LARGEST_PAGE = 1000 };

static void job_free(void *work)
{
    struct job *job = work;
    if (job->own)
        job->release_own(job->own);
    call_drop(&job->call);
    json_decref(job->reply);
    json_decref(job->kept);
    buf_free(&job->input);
    free(job);
}

struct job *job_of(struct exchange *x)
{
    return x->work ? x->work : exchange_begin_work(x, sizeof(struct job), job_free);
}

int job_ask(struct exchange *x, struct call_request request, struct err *e)
{
    struct job *job = job_of(x);
    if (job->call) {
        json_decref(request.query);
        json_decref(request.body);
    } else {
        request.id = request.id || !x->box ? request.id : x->box->id;
        job->call = call_begin(x, request);
    }
    int outcome = call_step(job->call, e);
    if (outcome == 0)
        return 0;
    json_decref(job->reply);
    job->reply = json_incref(call_reply(job->call));
    call_drop(&job->call);
    job->stage++;
    return outcome;
}

int job_gather(struct exchange *x, struct call_request request, json_t *items, struct err *e)
{
    struct job *job = job_of(x);
    request.query = request.query ? request.query : json_object();
    json_object_update_new(request.query,
                           json_pack("{s:i,s:s*}", "limit", LARGEST_PAGE, "after", x->cursor));
    int outcome = job_ask(x, request, e);
    if (outcome != 0)
        mem_drop(&x->cursor);
    if (outcome <= 0)
        return outcome;
    json_array_extend(items, json_object_get(job->reply, "items"));
    const char *next = json_text_at(job->reply, "next", NULL);
    if (!next)
        return 1;
    x->cursor = mem_strdup(next);
    job->stage--;
    exchange_wake_in(x, 0); /* others have a turn between pages */
    return 0;
}

static void refuse(struct fields *f, const char *key, const char *value, const char *remedy)
{
    f->failed = true;
    err_set(f->e, &ERR_UNSUPPORTED, "hutch does not support %s%s%s", f->prefix, key, value);
    err_remedy(f->e, "%s", remedy);
}

void e2b_refuse_option(struct fields *f, const char *key, const char *remedy)
{
    const json_t *value = fields_get(f, key);
    if (value && !(json_is_array(value) && !json_array_size(value)))
        refuse(f, key, "", remedy);
}

void e2b_refuse_flag(struct fields *f, const char *key, bool value, const char *remedy)
{
    bool given = !value;
    fields_bool(f, key, &given);
    if (given == value)
        refuse(f, key, value ? ": true" : ": false", remedy);
}

json_t *e2b_message(const struct err *e)
{
    AUTO_FREE char *text = mem_format("%s. %s", e->cause, e->remedy);
    return json_lossy(slice_str(text));
}
