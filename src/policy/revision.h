/* revision.h: the steps that compiling, widening and narrowing share. Beside what compile.h lists,
 * a revision has `ask` and `ceiling_caps`, which like `rules` are entries of grant.h, and may have
 * max_upload, max_download and the `kept_caps` of no_gain.h. */
#pragma once

#include "policy/compile.h"

enum { REVISION_VERSION = 1, REVISION_MAX_SIZE = 1024 * 1024 };

int revision_check_version(const json_t *revision, struct err *e);
/* For a caller's rules or secrets, which may be NULL. */
int revision_check_list(const json_t *list, const char *name, struct err *e);
int revision_check_counts(const json_t *revision, struct err *e);
/* Brings `presets` and `warnings` up to date, and refuses what could not be enforced as written. */
int revision_finish(json_t *revision, struct err *e);
/* Like policy_compile(), but needs no mirrors. */
json_t *revision_for_review(const struct policy_inputs *inputs, struct err *e);
