/* approvals.h: the manifest's `approvals`. The manifest may be NULL. */
#pragma once

#include "json/json.h"

/* How long a request waits, and how long an answer for the session holds, in milliseconds. */
int64_t policy_approval_timeout(const json_t *manifest);
int64_t policy_approval_memory(const json_t *manifest);
/* NULL if there is none. */
const char *policy_approval_webhook(const json_t *manifest);
/* Whether this principal's keys may answer the requests of others; and those of its own boxes. */
bool policy_is_approver(const json_t *manifest, const char *principal);
bool policy_is_own_approver(const json_t *manifest, const char *principal);
