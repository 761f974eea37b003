/* work.h: between the files of images/. */
#pragma once

#include "daemon/core/images/images.h"

/* Rung when the last work has been released. */
extern struct bell image_work_ended;

/* How many are unreleased. */
size_t image_work_count(void);
/* The members of a helper's result that the job should have given, if they are sound. */
json_t *image_result_check(enum image_job job, bool wants_memory, const json_t *result,
                           struct err *e);
