#include "policy/approvals/approvals.h"

#include "base/clock.h"
#include "policy/part.h"
#include "wire/host.h"
#include "json/list.h"

#include <string.h>

static const int64_t USUAL_TIMEOUT = SECONDS(600), USUAL_MEMORY = HOURS(8);

/* What is sent there can answer the request, so it never crosses a network in the clear. */
static int check_webhook(const json_t *value, struct err *e)
{
    struct slice rest = slice_str(json_string_value(value));
    bool is_plain = slice_skip(&rest, "http://");
    if (!is_plain && !slice_skip(&rest, "https://")) {
        err_set(e, &ERR_INVALID, "the webhook must be an https URL");
        return err_remedy(e, "Write it as https://HOST/PATH.");
    }
    struct host_name host;
    uint16_t port;
    rest.len = strcspn((const char *)rest.ptr, "/?#");
    if (host_parse_with_port(rest, &host, &port, e) < 0)
        return -1;
    if (is_plain && host_classify(&host) != ADDRESS_LOOPBACK) {
        err_set(e, &ERR_INVALID, "a webhook without TLS must be on loopback");
        return err_remedy(e, "Use its https URL.");
    }
    return 0;
}

static const struct shape TIMEOUT = {SHAPE_DURATION, .max = 24 * 3600};
static const struct shape MEMORY = {SHAPE_DURATION, .max = 7 * 24 * 3600};
static const struct shape WEBHOOK = {SHAPE_TEXT,
                                     "a URL",
                                     .min = 1,
                                     .max = 2048,
                                     .first = "h",
                                     .rest = "!-~",
                                     .check = check_webhook};
static const struct shape PRINCIPAL = {SHAPE_TEXT, "a principal's name", .min = 1, .max = 63};
static const struct shape PRINCIPALS = {SHAPE_LIST, .max = 256, .item = &PRINCIPAL};
static const struct field FIELDS[] = {
    {"timeout", &TIMEOUT, "How long a request waits before it is denied; 10m by default.", false},
    {"remember", &MEMORY, "How long an approval for the session holds; 8h by default.", false},
    {"webhook", &WEBHOOK, "Each request is announced there, in a signed POST.", false},
    {"approvers", &PRINCIPALS, "Principals whose keys may answer the requests of others.", false},
    {"self_approvers", &PRINCIPALS, "Principals whose keys may approve their own boxes' requests.",
     false},
    {0},
};
const struct shape APPROVALS_SHAPE = {SHAPE_RECORD, .fields = FIELDS};

static const json_t *setting(const json_t *manifest, const char *key)
{
    return json_object_get(json_object_get(manifest, "approvals"), key);
}

int64_t policy_approval_timeout(const json_t *manifest)
{
    const json_t *given = setting(manifest, "timeout");
    return given ? shape_ms(given) : USUAL_TIMEOUT;
}

int64_t policy_approval_memory(const json_t *manifest)
{
    const json_t *given = setting(manifest, "remember");
    return given ? shape_ms(given) : USUAL_MEMORY;
}

const char *policy_approval_webhook(const json_t *manifest)
{
    return json_string_value(setting(manifest, "webhook"));
}

bool policy_is_approver(const json_t *manifest, const char *principal)
{
    return list_has_text(setting(manifest, "approvers"), principal);
}

bool policy_is_own_approver(const json_t *manifest, const char *principal)
{
    return list_has_text(setting(manifest, "self_approvers"), principal);
}
