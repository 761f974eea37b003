/* approvals.h: the records of requests, each as the API shows it. Writes are as in store.h. */
#pragma once

#include "json/json.h"

/* Requests with one `digest` are the same request, in the same session. */
void store_add_approval(const json_t *record, const char *digest, int64_t asked_at);
/* It waits no more. Until `holds_until`, which may be 0, it answers the same request again. */
void store_settle_approval(const json_t *record, int64_t holds_until);
json_t *store_find_approval(const char *id);
/* The id of the approval that still holds for this digest, for the caller to free; or NULL. */
char *store_standing_approval(const char *digest, int64_t now);
bool store_approval_stands(const char *id, int64_t now);
int64_t store_count_approvals(const char *box, int64_t since);
void store_forget_approvals(int64_t before);

struct approval_filter {
    const char *box, *principal; /* either may be NULL */
    bool all;                    /* otherwise those that wait */
    int64_t after;               /* moves on with each record */
};
/* Oldest first; NULL after the last. */
json_t *store_next_approval(struct approval_filter *filter);
