/* confine.h: what the helper gives up before it reads anything. */
#pragma once

#include "base/err.h"
#include "wire/image.h"

/* Makes the working directory, which the launcher has furnished, the root; leaves the machine's
 * root behind; and keeps only the capabilities and system calls that this job needs. */
int confine_helper(enum image_job job, enum image_ids ids, struct err *e);
/* The last of those steps. */
int confine_helper_calls(enum image_job job, struct err *e);
