/* E2B's egress settings as a choice among the key's rules, and its added headers as secrets. */
#include "daemon/api/e2b/sandbox.h"

#include "base/mem.h"
#include "base/text.h"
#include "json/list.h"

#include <string.h>

#define EVERYTHING "0.0.0.0/0"
#define HEADER_SECRET "E2B_HEADER_"

enum { MOST_ENTRIES = 256 };

static const json_t *read_list(struct fields *f, const char *key)
{
    const json_t *list = fields_array(f, key, MOST_ENTRIES);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_plain_text(json_array_get(list, i)))
            fields_refuse(f, key, "a list of strings");
    return fields_get(f, key);
}

static bool has_everything(const json_t *list)
{
    AUTO_JSON json_t *everything = json_string(EVERYTHING);
    return list_has(list, everything);
}

static json_t *read_allowed(struct fields *f, const json_t *list)
{
    json_t *rules = json_array();
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct slice width = slice_str(list_text(list, i)), host;
        if (slice_split(&width, '/', &host) && !slice_equals(width, "32") && !f->failed) {
            f->failed = true;
            err_set(f->e, &ERR_UNSUPPORTED, "hutch does not support a range in %sallowOut: %.100s",
                    f->prefix, list_text(list, i));
            err_remedy(f->e, "List host names or single addresses.");
        }
        json_array_append_new(rules, json_lossy(host));
    }
    return rules;
}

/* All that is not allowed is denied, so any denial holds beside a list of what is allowed. */
static void read_reach(struct fields *f, bool has_internet, json_t *request)
{
    const json_t *allowed = read_list(f, "allowOut"), *denied = read_list(f, "denyOut");
    if (f->failed || has_everything(allowed))
        return;
    if (json_array_size(allowed) || !has_internet || has_everything(denied))
        json_object_set_new(request, "allow", read_allowed(f, allowed));
    else
        e2b_refuse_option(f, "denyOut",
                          "It can only deny " EVERYTHING ". List what is allowed in allowOut.");
}

static void add_header(const char *host, const char *header, json_t *value, json_t *request)
{
    json_t *secrets = json_object_get(request, "secrets");
    AUTO_FREE char *name = mem_format(HEADER_SECRET "%zu", json_array_size(secrets) + 1);
    /* The header may be no credential at all, so the sandbox is free to send its own. */
    json_array_append_new(secrets, json_pack("{s:s,s:[s],s:{s:s},s:b}", "name", name, "hosts", host,
                                             "as", "header", header, "foreign_credentials", true));
    json_object_set_new(json_object_get(request, "secret_values"), name,
                        json_pack("{s:O}", "value", value));
}

static int read_rule(const char *host, const json_t *rule, json_t *request, struct err *e)
{
    struct fields outer = fields_of(rule, "rules[].", "transform", e);
    if (fields_finish(&outer) < 0)
        return -1;
    struct fields f =
        fields_of(fields_get(&outer, "transform"), "rules[].transform.", "headers", e);
    json_t *headers = (json_t *)fields_object(&f, "headers"), *value;
    const char *name;
    json_object_foreach (headers, name, value) {
        if (!json_is_string(value)) {
            fields_refuse(&f, "headers", "an object of strings");
        } else if (strstr(json_string_value(value), "${e2b.")) {
            err_set(e, &ERR_UNSUPPORTED, "hutch does not support ${e2b.*} in the header %.100s",
                    name);
            return err_remedy(e, "Give the value itself: it stays outside the sandbox.");
        }
        add_header(host, name, value, request);
    }
    return fields_finish(&f);
}

int e2b_read_network(struct fields *f, bool has_internet, json_t *request)
{
    e2b_refuse_option(f, "egressProxy", "Set HTTPS_PROXY where the key is made instead.");
    e2b_refuse_option(f, "dnsServers", "Leave it out: names are resolved outside the sandbox.");
    read_reach(f, has_internet, request);
    json_t *hosts = (json_t *)fields_object(f, "rules"), *rules;
    if (json_object_size(hosts))
        json_object_update_new(request, json_pack("{s:[],s:{}}", "secrets", "secret_values"));
    const char *host;
    json_object_foreach (hosts, host, rules) {
        if (!json_is_array(rules))
            fields_refuse(f, "rules", "an object with a list for each host");
        for (size_t i = 0; !f->failed && i < json_array_size(rules); i++)
            f->failed = read_rule(host, json_array_get(rules, i), request, f->e) < 0;
    }
    return fields_finish(f);
}

static json_t *describe_reach(const json_t *policy)
{
    json_t *hosts = json_array();
    const json_t *entries = json_object_get(policy, "rules");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *rules = json_object_get(json_array_get(entries, i), "expands");
        for (size_t j = 0; j < json_array_size(rules); j++) {
            const char *host = json_text_at(json_array_get(rules, j), "host", "");
            list_add(hosts, json_string(strcmp(host, "@public") == 0 ? EVERYTHING : host));
        }
    }
    return hosts;
}

static json_t *describe_headers(const json_t *policy)
{
    json_t *rules = json_object(), *secret;
    const char *name;
    json_object_foreach (json_object_get(policy, "secrets"), name, secret) {
        const char *header = json_text_at(json_object_get(secret, "as"), "header", NULL);
        if (!header || !text_starts_with(name, HEADER_SECRET))
            continue;
        const char *place = list_text(json_object_get(secret, "hosts"), 0);
        const char *port = strrchr(place, ':');
        AUTO_FREE char *host = slice_dup(slice_of(
            place, port && strcmp(port, ":443") == 0 ? (size_t)(port - place) : strlen(place)));
        if (!json_object_get(rules, host))
            json_object_set_new(rules, host, json_array());
        json_array_append_new(
            json_object_get(rules, host),
            json_pack("{s:{s:{s:s}}}", "transform", "headers", header, "[hidden]"));
    }
    return rules;
}

json_t *e2b_describe_network(const struct box *box)
{
    const json_t *policy = box->door.grants.policy;
    return json_pack("{s:o,s:[s],s:o}", "allowOut", describe_reach(policy), "denyOut", EVERYTHING,
                     "rules", describe_headers(policy));
}

int e2b_update_network(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    if (exchange_begins(x)) {
        if (sandbox_check(x->box, e) < 0)
            return -1;
        struct fields f = fields_of(
            x->json, "", "allowOut denyOut rules egressProxy dnsServers allow_internet_access", e);
        bool has_internet = true;
        fields_bool(&f, "allow_internet_access", &has_internet);
        job->kept = json_pack("{s:b}", "replace", true);
        if (e2b_read_network(&f, has_internet, job->kept) < 0)
            return -1;
    }
    int outcome = job_ask(
        x, (struct call_request){"POST", E2B_BOX "/allow", .body = json_incref(job->kept)}, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}
