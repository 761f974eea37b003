/* The tools with which an agent asks for more than it has. */
#include "daemon/core/approvals/request.h"

#include "base/mem.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/fields.h"
#include "policy/approvals/asked.h"

#include <string.h>

enum { MAX_REASON = 1000, MAX_AMOUNT = 32 };

static const char REQUEST_HOST[] = "request_host", REQUEST_BUDGET[] = "request_budget";

static const struct {
    const char *name, *type, *help;
} AMOUNTS[] = {
    {"usd", "number", "More dollars."},
    {"tool_calls", "integer", "More tool calls."},
    {"retries", "integer", "More repeats of failed calls."},
    {"time", "string", "More time, such as 30m."},
    {"net", "string", "More bytes, such as 500M."},
};

/* Takes properties and required. */
static json_t *define_tool(const char *name, const char *help, json_t *properties, json_t *required)
{
    json_object_set_new(properties, "reason",
                        json_pack("{s:s,s:i,s:s}", "type", "string", "maxLength", MAX_REASON,
                                  "description", "Why you need it, for the person who decides."));
    return json_pack("{s:s,s:s,s:{s:s,s:o,s:o*,s:b}}", "name", name, "description", help,
                     "inputSchema", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

json_t *approval_tools(const struct box *box)
{
    json_t *host = json_pack("{s:{s:s,s:s}}", "host", "type", "string", "description",
                             "A public host, as HOST (ports 80 and 443) or HOST:PORT.");
    json_t *tools = json_pack(
        "[o]", define_tool(REQUEST_HOST,
                           "Ask a person to let this box reach one more host. The call waits for "
                           "the answer, which may take minutes. Silence is a refusal.",
                           host, json_pack("[s]", "host")));
    AUTO_JSON json_t *budget = budget_describe(box);
    if (!budget)
        return tools;
    json_t *amounts = json_object();
    for (size_t i = 0; i < ARRAY_LEN(AMOUNTS); i++)
        json_object_set_new(
            amounts, AMOUNTS[i].name,
            json_pack("{s:s,s:s}", "type", AMOUNTS[i].type, "description", AMOUNTS[i].help));
    json_array_append_new(
        tools, define_tool(REQUEST_BUDGET,
                           "Ask a person to add to this box's budget. The call waits for the "
                           "answer, which may take minutes. Silence is a refusal.",
                           amounts, NULL));
    return tools;
}

/* What is left is what hutch itself acts on. */
static json_t *without_reason(const struct approval *a)
{
    json_t *rest = json_copy((json_t *)a->arguments);
    json_object_del(rest, "reason");
    return rest;
}

static int check_host(const struct approval *a, const json_t *manifest, struct err *e)
{
    const json_t *revision = a->box->door.grants.policy;
    struct host_name host;
    uint16_t port;
    AUTO_JSON json_t *networks = approval_network_ceilings(a->box, manifest);
    if (host_parse_with_port(slice_str(json_text_at(a->record, "subject", "")), &host, &port, e) <
            0 ||
        asked_check_rule(revision, &host, port, manifest, networks, e) < 0)
        return -1;
    AUTO_JSON json_t *shown = without_reason(a);
    AUTO_JSON json_t *terms = asked_rule_terms(revision, &host, port, e);
    if (terms && !json_equal(terms, shown))
        return err_set(e, &ERR_CONFLICT, "the box's secrets have changed since it asked");
    return terms ? 0 : -1;
}

static int grant_host(struct approval *a, const json_t *manifest, struct err *e)
{
    (void)manifest;
    AUTO_JSON json_t *request =
        json_pack("{s:[O]}", "allow", json_object_get(a->record, "subject"));
    a->change = change_begin(a->box, CHANGE_ALLOW, request, NULL, a->owner, e);
    return a->change ? 0 : -1;
}

static struct approval *request_host(struct box *box, const json_t *arguments, struct task *owner,
                                     struct err *e)
{
    static const struct approval_effect effect = {check_host, grant_host, .is_single = true};
    struct fields f = fields_of(arguments, "", "host reason", e);
    const char *place = "", *reason = NULL;
    fields_string(&f, "host", sizeof(struct host_text), &place);
    fields_string(&f, "reason", 4 * (size_t)MAX_REASON, &reason);
    struct host_name host;
    uint16_t port;
    if (fields_finish(&f) < 0 || host_parse_with_port(slice_str(place), &host, &port, e) < 0)
        return NULL;
    json_t *terms = asked_rule_terms(box->door.grants.policy, &host, port, e);
    if (terms && reason)
        json_object_set_new(terms, "reason", json_string(reason));
    return terms ? approval_begin(box, "rule", host_format(&host, port).text, terms, &effect, owner,
                                  e)
                 : NULL;
}

static int check_budget(const struct approval *a, const json_t *manifest, struct err *e)
{
    AUTO_JSON json_t *amounts = without_reason(a);
    return budget_raise(a->box, amounts, manifest, true, e);
}

static int grant_budget(struct approval *a, const json_t *manifest, struct err *e)
{
    AUTO_JSON json_t *amounts = without_reason(a);
    return budget_raise(a->box, amounts, manifest, false, e);
}

static struct approval *request_budget(struct box *box, const json_t *arguments, struct task *owner,
                                       struct err *e)
{
    static const struct approval_effect effect = {check_budget, grant_budget, .is_single = true};
    struct fields f = fields_of(arguments, "", "usd tool_calls retries time net reason", e);
    const char *reason = NULL;
    fields_string(&f, "reason", 4 * (size_t)MAX_REASON, &reason);
    AUTO_JSON json_t *shown = json_object();
    AUTO_BUF struct buf subject = {.max = KIB(1)};
    for (size_t i = 0; i < ARRAY_LEN(AMOUNTS); i++) {
        const json_t *amount = fields_get(&f, AMOUNTS[i].name);
        if (!amount)
            continue;
        if (!json_is_number(amount))
            fields_string(&f, AMOUNTS[i].name, MAX_AMOUNT, &(const char *){0});
        json_object_set_new(shown, AMOUNTS[i].name, json_deep_copy(amount));
        buf_printf(&subject, "%s%s", subject.len ? "," : "", AMOUNTS[i].name);
    }
    if (fields_finish(&f) < 0)
        return NULL;
    if (subject.len == 0) {
        err_set(e, &ERR_INVALID, "the request names no amount");
        err_remedy(e, "Give usd, tool_calls, retries, time or net.");
        return NULL;
    }
    if (reason)
        json_object_set_new(shown, "reason", json_string(reason));
    return approval_begin(box, "budget", buf_str(&subject), json_incref(shown), &effect, owner, e);
}

struct approval *approval_call_tool(struct box *box, const char *tool, const json_t *arguments,
                                    struct task *owner, struct err *e)
{
    if (strcmp(tool, REQUEST_HOST) == 0)
        return request_host(box, arguments, owner, e);
    if (strcmp(tool, REQUEST_BUDGET) == 0)
        return request_budget(box, arguments, owner, e);
    err_set(e, &ERR_INVALID, "there is no tool '%.100s'", tool);
    return NULL;
}
