/* job.h: the jobs of wire/image.h. Each returns its result, or NULL. */
#pragma once

#include "image/store.h"
#include "json/json.h"

struct job {
    struct store store;
    const json_t *request;
    int fd; /* the request's descriptor, or -1 */
};

json_t *job_pull(const struct job *job, struct err *e);
json_t *job_unpack(const struct job *job, struct err *e);
json_t *job_import(const struct job *job, struct err *e);
json_t *job_export(const struct job *job, struct err *e);
json_t *job_commit(const struct job *job, struct err *e);
json_t *job_collect(const struct job *job, struct err *e);
