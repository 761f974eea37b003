#include "policy/denial.h"

#include "base/mem.h"
#include "base/text.h"
#include "policy/remedy.h"
#include "policy/rule_text.h"

#include <string.h>

static const struct {
    const char *name, *cause;
} REASONS[] = {
    [DENIAL_NO_RULE] = {"no_rule", "no rule allows this host"},
    [DENIAL_PORT] = {"port", "this host is allowed only on other ports"},
    [DENIAL_REQUEST] = {"request", "no rule allows this request"},
    [DENIAL_PRIVATE] = {"private", "a private address needs a rule with `private: true`"},
    [DENIAL_FORBIDDEN] = {"forbidden", "no rule can allow this address"},
    [DENIAL_BAD_NAME] = {"bad_name", "it is not a valid host name"},
    [DENIAL_MISMATCH] = {"mismatch", "the TLS name and the Host header must name this host"},
    [DENIAL_PROTOCOL] = {"protocol", "the rule cannot be checked on this protocol"},
    [DENIAL_AMBIGUOUS] = {"ambiguous", "a server could read the request differently"},
    [DENIAL_CREDENTIAL] = {"credential", "this host takes only credentials that hutch issued"},
    [DENIAL_SECRET] = {"secret", "a secret cannot be used here"},
    [DENIAL_CERTIFICATE] = {"certificate", "the server's certificate could not be verified"},
    [DENIAL_CAP] = {"cap", "a cap on bytes has been reached"},
    [DENIAL_LIMIT] = {"limit", "the box has too many connections open"},
    [DENIAL_APPROVAL] = {"approval", "this host needs approval"},
};

/* Escaped for a terminal and cut to the same size, so JSON at most doubles it. Null if empty. */
static json_t *shown(const char *text, size_t size)
{
    AUTO_BUF struct buf escaped = {.max = size * 4};
    text_escape(&escaped, slice_of(text, strnlen(text, size)));
    struct slice kept = slice_of(escaped.data, min_u64(escaped.len, size - 1));
    while (!text_is_utf8(kept))
        kept.len--;
    return kept.len ? json_lossy(kept) : json_null();
}

static json_t *fields_of(const struct denial *d)
{
    return json_pack(
        "{s:o,s:o,s:s,s:o,s:o,s:o,s:o}", "host", shown(d->host.text, sizeof d->host.text), "port",
        d->port ? json_integer(d->port) : json_null(), "reason", REASONS[d->reason].name, "rule",
        shown(d->rule, sizeof d->rule), "method", shown(d->method, sizeof d->method), "path",
        shown(d->path, sizeof d->path), "detail", shown(d->detail, sizeof d->detail));
}

static json_t *message_of(const struct denial *denial, const json_t *fields)
{
    AUTO_BUF struct buf out = {.max = KIB(2)};
    const char *method = json_text_at(fields, "method", NULL);
    const char *detail = json_text_at(fields, "detail", NULL);
    const char *rule = json_text_at(fields, "rule", NULL);
    const char *path = json_text_at(fields, "path", "");
    if (denial->reason == DENIAL_BAD_NAME)
        return json_sprintf("'%s' was denied: %s.", detail ? detail : "",
                            REASONS[denial->reason].cause);
    if (method)
        buf_printf(&out, "%s%s%s on ", method, *path ? " " : "", path);
    buf_printf(&out, "%s was denied: %s", host_format(&denial->host, denial->port).text,
               REASONS[denial->reason].cause);
    if (detail)
        buf_printf(&out, "; %s", detail);
    if (rule)
        buf_printf(&out, " (rule: %s)", rule);
    buf_printf(&out, ".");
    return json_lossy(buf_slice(&out));
}

static json_t *grant_of(const struct denial *denial)
{
    AUTO_JSON json_t *rule = remedy_rule(denial);
    if (!rule)
        return json_null();
    /* For a new web host, people expect the plain name, which serves a redirect to HTTPS too. */
    if ((denial->reason == DENIAL_NO_RULE || denial->reason == DENIAL_APPROVAL) &&
        (denial->port == 80 || denial->port == 443) && !json_object_get(rule, "private"))
        json_object_set_new(rule, "ports", rule_default_ports());
    AUTO_JSON json_t *text = rule_text(rule);
    const char *spelled = json_string_value(text);
    return json_sprintf(spelled[0] == '{' ? "--allow '%s'" : "--allow %s", spelled);
}

json_t *denial_describe(const struct denial *denial)
{
    json_t *described = fields_of(denial);
    json_object_set_new(described, "grant", grant_of(denial));
    json_object_set_new(described, "message", message_of(denial, described));
    return described;
}

json_t *denial_pack(const struct denial *denial)
{
    json_t *packed = fields_of(denial), *value;
    const char *key;
    void *next;
    json_object_foreach_safe(packed, next, key, value)
    {
        if (json_is_null(value))
            json_object_del(packed, key);
    }
    return packed;
}

static bool read_text(const json_t *given, const char *key, char *out, size_t size)
{
    const json_t *value = json_object_get(given, key);
    if (!json_is_string(value))
        return !value || json_is_null(value);
    return slice_to_str(json_slice(value), out, size);
}

static bool read_host(const json_t *given, struct denial *out)
{
    char text[HOST_MAX + 1] = "";
    struct err e;
    if (!read_text(given, "host", text, sizeof text))
        return false;
    if (!text[0])
        return true;
    AUTO_FREE char *spelled = mem_format(strchr(text, ':') ? "[%s]" : "%s", text);
    return host_parse(slice_str(spelled), &out->host, &e) == 0;
}

static bool read_reason(const json_t *given, struct denial *out)
{
    for (size_t i = 0; i < ARRAY_LEN(REASONS); i++) {
        out->reason = (enum denial_reason)i;
        if (strcmp(json_text_at(given, "reason", ""), REASONS[i].name) == 0)
            return true;
    }
    return false;
}

static bool read_port(const json_t *given, struct denial *out)
{
    const json_t *port = json_object_get(given, "port");
    json_int_t number = json_integer_value(port);
    out->port = (uint16_t)number;
    return !port || json_is_null(port) || (number >= 1 && number <= UINT16_MAX);
}

bool denial_read(const json_t *given, struct denial *out)
{
    struct denial d = {0};
    if (!read_reason(given, &d) || !read_host(given, &d) || !read_port(given, &d) ||
        !read_text(given, "method", d.method, sizeof d.method) ||
        !read_text(given, "path", d.path, sizeof d.path) ||
        !read_text(given, "rule", d.rule, sizeof d.rule) ||
        !read_text(given, "detail", d.detail, sizeof d.detail))
        return false;
    *out = d;
    return true;
}
