/* The routes with which people see and answer requests. */
#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/core/approvals/answers.h"
#include "daemon/core/approvals/webhook.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/events.h"
#include "daemon/core/fields.h"
#include "daemon/store/approvals.h"

#include <inttypes.h>
#include <string.h>

enum { PAGE_BYTES = 1024 * 1024 }; /* after which a page ends early */

/* A step. The owner can look and reject even while the manifest is broken. */
static int read_manifest(struct exchange *x, bool approves, json_t **manifest, struct err *e)
{
    return approves || x->caller.key ? manifest_fetch(&x->manifest, &x->peer->task, manifest, e)
                                     : 1;
}

static int reply_with_page(struct exchange *x, struct approval_filter *filter, uint64_t limit)
{
    json_t *items = json_array();
    for (size_t bytes = 0;;) {
        int64_t last = filter->after;
        AUTO_JSON json_t *record = store_next_approval(filter);
        if (!record)
            return exchange_reply_page(x, items, NULL);
        if (json_array_size(items) == limit || bytes >= PAGE_BYTES) {
            AUTO_FREE char *next = mem_format("%" PRId64, last);
            return exchange_reply_page(x, items, next);
        }
        bytes += json_dumpb(record, NULL, 0, JSON_COMPACT);
        json_array_append(items, record);
    }
}

static int list_approvals(struct exchange *x, struct err *e)
{
    struct approval_filter filter = {0};
    uint64_t limit, after = 0;
    if (exchange_page_size(x, &limit, e) < 0 || exchange_flag(x, "all", &filter.all, e) < 0 ||
        exchange_number(x, "after", 0, INT64_MAX, &after, e) < 0)
        return -1;
    AUTO_JSON json_t *manifest = NULL;
    int fetched = read_manifest(x, false, &manifest, e);
    if (fetched <= 0)
        return fetched;
    const char *named = exchange_parameter(x, "box");
    AUTO_FREE char *box = named ? events_find_box(&x->caller, named, e) : NULL;
    filter.principal = approvals_scope(&x->caller, manifest);
    /* An approver sees the requests of boxes that it cannot look up. */
    if (named && !box && (!x->caller.key || filter.principal))
        return -1;
    filter.box = box ? box : named;
    filter.after = (int64_t)after;
    return reply_with_page(x, &filter, limit);
}

static int show_approval(struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *manifest = NULL;
    int fetched = read_manifest(x, false, &manifest, e);
    if (fetched <= 0)
        return fetched;
    json_t *record = approval_find(&x->caller, x->name, manifest, e);
    return record ? exchange_reply(x, 200, record) : -1;
}

static int answer(struct exchange *x, struct verdict verdict, struct err *e)
{
    AUTO_JSON json_t *manifest = NULL;
    int fetched = read_manifest(x, verdict.approves, &manifest, e);
    if (fetched <= 0)
        return fetched;
    AUTO_JSON json_t *asked = approval_find(&x->caller, x->name, manifest, e);
    if (!asked || (verdict.approves && approval_check_approver(&x->caller, asked, manifest, e) < 0))
        return -1;
    json_t *record = approval_answer(x->name, verdict, manifest, e);
    return record ? exchange_reply(x, 200, record) : -1;
}

static int approve(struct exchange *x, struct err *e)
{
    struct verdict verdict = {.approves = true, .by = x->caller.principal};
    struct fields f = fields_of(x->json, "", "for_session", e);
    fields_bool(&f, "for_session", &verdict.for_session);
    return fields_finish(&f) < 0 ? -1 : answer(x, verdict, e);
}

static int reject(struct exchange *x, struct err *e)
{
    return answer(x, (struct verdict){.by = x->caller.principal}, e);
}

static int admit_webhook(struct exchange *x, struct err *e)
{
    if (approval_check_token(x->name, exchange_bearer(x), e) < 0)
        return -1;
    exchange_set_caller(x, &(struct caller){.principal = "webhook"});
    return 0;
}

static int answer_by_token(struct exchange *x, struct err *e)
{
    struct verdict verdict = {0};
    const char *word = "", *person = NULL;
    struct fields f = fields_of(x->json, "", "answer for_session by", e);
    fields_string(&f, "answer", 16, &word);
    fields_bool(&f, "for_session", &verdict.for_session);
    fields_string(&f, "by", 255, &person);
    verdict.approves = strcmp(word, "approve") == 0;
    if (!verdict.approves && strcmp(word, "reject") != 0)
        fields_refuse(&f, "answer", "\"approve\" or \"reject\"");
    /* The request may have been answered while the body was on its way. */
    if (fields_finish(&f) < 0 || approval_check_token(x->name, exchange_bearer(x), e) < 0)
        return -1;
    AUTO_FREE char *by = mem_format("webhook:%s", person ? person : "");
    verdict.by = person ? by : "webhook";
    return answer(x, verdict, e);
}

static int give_secret(struct exchange *x, bool replace, struct err *e)
{
    if (exchange_begins(x))
        x->items = webhook_secret(replace, e);
    return x->items ? exchange_reply_durably(x, 200, e) : -1;
}

static int show_secret(struct exchange *x, struct err *e)
{
    return give_secret(x, false, e);
}

static int replace_secret(struct exchange *x, struct err *e)
{
    return give_secret(x, true, e);
}

#define APPROVAL "/v1/approvals/{name}"

const struct route APPROVAL_ROUTES[] = {
    {"GET", "/v1/approvals", list_approvals, "all box limit after", .for_keys = true},
    {"GET", APPROVAL, show_approval, .for_keys = true},
    {"POST", APPROVAL "/approve", approve, .body = BODY_JSON, .for_keys = true},
    {"POST", APPROVAL "/reject", reject, .for_keys = true},
    {"POST", APPROVAL "/answer", answer_by_token, .body = BODY_JSON, .admit = admit_webhook},
    {"GET", "/v1/webhook-secret", .handle = show_secret},
    {"POST", "/v1/webhook-secret", .handle = replace_secret},
    {0},
};
