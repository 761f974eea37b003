#include "daemon/core/approvals/answers.h"

#include "base/clock.h"
#include "daemon/core/approvals/request.h"
#include "daemon/store/approvals.h"
#include "daemon/store/store.h"
#include "policy/approvals/approvals.h"

#include <openssl/crypto.h>
#include <string.h>

/* A key from `hutch env` is handed to an agent's own loop, whatever its principal is called. */
static bool is_trusted_with_answers(const struct caller *caller)
{
    return !caller->key->is_local;
}

const char *approvals_scope(const struct caller *caller, const json_t *manifest)
{
    bool sees_all = !caller->key || (is_trusted_with_answers(caller) &&
                                     policy_is_approver(manifest, caller->principal));
    return sees_all ? NULL : caller->principal;
}

static bool names(const json_t *record, const char *key, const char *principal)
{
    return strcmp(json_text_at(record, key, ""), principal) == 0;
}

json_t *approval_find(const struct caller *caller, const char *id, const json_t *manifest,
                      struct err *e)
{
    AUTO_JSON json_t *record = store_find_approval(id);
    const char *scope = approvals_scope(caller, manifest);
    if (record && (!scope || names(record, "principal", scope)))
        return json_incref(record);
    err_set(e, &ERR_NOT_FOUND, "there is no request '%.100s'", id);
    err_remedy(e, "List the requests with `hutch approvals`.");
    return NULL;
}

int approval_check_approver(const struct caller *caller, const json_t *record,
                            const json_t *manifest, struct err *e)
{
    if (!caller->key)
        return 0;
    bool is_own = names(record, "principal", caller->principal) ||
                  names(record, "on_behalf_of", caller->principal);
    if (is_trusted_with_answers(caller) &&
        (is_own ? policy_is_own_approver : policy_is_approver)(manifest, caller->principal))
        return 0;
    err_set(e, &ERR_FORBIDDEN, "this key cannot approve a request of its own principal's box");
    return err_remedy(e, "Ask the operator, or a principal under `approvals.approvers`.");
}

static struct approval *find_waiting(const char *id)
{
    struct approval *a;
    TAILQ_FOREACH (a, &open_approvals, link)
        if (a->phase == APPROVAL_WAITING && names(a->record, "id", id))
            return a;
    return NULL;
}

int approval_check_token(const char *id, struct slice token, struct err *e)
{
    const struct approval *a = find_waiting(id);
    if (a && *a->token && token.len == sizeof a->token - 1 &&
        CRYPTO_memcmp(a->token, token.ptr, token.len) == 0)
        return 0;
    err_set(e, &ERR_BAD_TOKEN, "the token is missing or wrong, or its request no longer waits");
    return err_remedy(e, "Send the announcement's `answer.token` as a Bearer token, once.");
}

/* Nothing goes ahead on an answer that the record lacks. */
static int approve(struct approval *a, const char *by, int64_t holds_until, const json_t *manifest,
                   struct err *e)
{
    if (a->effect->check && a->effect->check(a, manifest, e) < 0) {
        approval_record_answer(a->record, "refused", NULL, 0);
        approval_finish(a, e);
        return -1;
    }
    approval_record_answer(a->record, "approved", by, holds_until);
    bool failed = store_commit(e) < 0 || (a->effect->grant && a->effect->grant(a, manifest, e) < 0);
    approval_finish(a, failed ? e : NULL);
    return failed ? -1 : 0;
}

static void approve_twins(const struct approval *model, const char *by, const json_t *manifest)
{
    for (struct approval *a = TAILQ_FIRST(&open_approvals), *next; a; a = next) {
        next = TAILQ_NEXT(a, link);
        if (a->phase == APPROVAL_WAITING && a->effect == model->effect &&
            json_equal(a->digest, model->digest) &&
            approval_check_box(a->box, &(struct err){0}) == 0)
            approve(a, by, 0, manifest, &(struct err){0});
    }
}

static int reject(struct approval *a, const char *by, struct err *e)
{
    struct err why;
    err_set(&why, &ERR_FORBIDDEN, "request %s was rejected", json_text_at(a->record, "id", ""));
    err_remedy(&why, "Do without it, and do not ask for the same again.");
    approval_record_answer(a->record, "rejected", by, 0);
    approval_finish(a, &why);
    return store_commit(e);
}

static json_t *answer_late(const char *id, struct verdict verdict, struct err *e)
{
    AUTO_JSON json_t *record = store_find_approval(id);
    if (record && !verdict.approves && store_approval_stands(id, clock_wall_ms())) {
        approval_record_answer(record, "revoked", verdict.by, 0);
        return store_commit(e) < 0 ? NULL : json_incref(record);
    }
    const char *state = json_text_at(record, "state", "gone");
    err_set(e, &ERR_CONFLICT, "request %s no longer waits: it is %s", id,
            strcmp(state, "waiting") == 0 ? "expired" : state);
    err_remedy(e, "List those that wait with `hutch approvals`.");
    return NULL;
}

json_t *approval_answer(const char *id, struct verdict verdict, const json_t *manifest,
                        struct err *e)
{
    struct approval *a = find_waiting(id);
    if (!a || clock_steady_ms() >= a->gives_up_at)
        return answer_late(id, verdict, e);
    if (approval_check_box(a->box, e) < 0)
        return NULL;
    if (!verdict.approves)
        return reject(a, verdict.by, e) < 0 ? NULL : json_incref(a->record);
    if (verdict.for_session && a->effect->is_single) {
        err_set(e, &ERR_INVALID, "request %s adds to what its box has, so it is answered once", id);
        err_remedy(e, "Approve it without --for-session.");
        return NULL;
    }
    int64_t until = verdict.for_session ? clock_wall_ms() + policy_approval_memory(manifest) : 0;
    if (approve(a, verdict.by, until, manifest, e) < 0)
        return NULL;
    if (verdict.for_session)
        approve_twins(a, verdict.by, manifest);
    return json_incref(a->record);
}
