/* answers.h: who may see and answer a request. The owner may do all. A key sees the requests of its
 * principal's boxes and may reject them; the manifest's `approvals` says who may do more. Here the
 * manifest is one that has just been read, or NULL if there is none. */
#pragma once

#include "daemon/core/access/caller.h"

struct verdict {
    bool approves, for_session;
    const char *by;
};

/* The only principal whose requests it sees, or NULL for all. */
const char *approvals_scope(const struct caller *caller, const json_t *manifest);
/* The API's Approval. */
json_t *approval_find(const struct caller *caller, const char *id, const json_t *manifest,
                      struct err *e);
int approval_check_approver(const struct caller *caller, const json_t *record,
                            const json_t *manifest, struct err *e);
/* Fails unless that request waits, and its webhook was sent this token. */
int approval_check_token(const char *id, struct slice token, struct err *e);
/* Stores the answer, and returns the Approval. Rejecting one that holds for its session ends that.
 */
json_t *approval_answer(const char *id, struct verdict verdict, const json_t *manifest,
                        struct err *e);
