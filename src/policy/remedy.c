#include "policy/remedy.h"

#include "policy/path.h"
#include "policy/rule_text.h"
#include "wire/door.h"

#include <string.h>

static bool can_be_granted(const struct host_name *host)
{
    return host->text[0] && host->address.family != ADDRESS_V6 &&
           host_classify(host) != ADDRESS_FORBIDDEN && strcmp(host->text, DOOR_SERVICE_HOST) != 0;
}

/* Of a path that was cut to fit, only the whole segments are known. */
static json_t *pattern_for(const struct denial *denial)
{
    struct slice path = slice_str(denial->path);
    const char *last_slash = strrchr(denial->path, '/');
    bool was_cut = path.len == sizeof denial->path - 1 && last_slash;
    if (was_cut)
        path.len = (size_t)(last_slash - denial->path) + 1;
    AUTO_BUF struct buf decoded = {.max = PATH_MAX_BYTES};
    AUTO_BUF struct buf pattern = {.max = PATH_MAX_PATTERN};
    if (path_normalise(path, false, &decoded) || (was_cut && path.len == 1))
        return NULL;
    path_pattern_quote(buf_slice(&decoded), &pattern);
    return json_sprintf("%s%s", buf_str(&pattern), was_cut ? "**" : "");
}

static bool restrict_to_request(json_t *rule, const struct denial *denial)
{
    const char *method = denial->method;
    if (method[0] < 'A' || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")])
        return false;
    AUTO_JSON json_t *pattern = pattern_for(denial);
    if (!pattern)
        return false;
    json_object_set_new(rule, "methods", json_pack("[s]", method));
    json_object_set_new(rule, "paths", json_pack("[O]", pattern));
    return true;
}

json_t *remedy_rule(const struct denial *denial)
{
    enum denial_reason reason = denial->reason;
    bool rule_helps = reason == DENIAL_NO_RULE || reason == DENIAL_PORT ||
                      reason == DENIAL_REQUEST || reason == DENIAL_PRIVATE ||
                      reason == DENIAL_APPROVAL;
    if (!rule_helps || !can_be_granted(&denial->host))
        return NULL;
    AUTO_JSON json_t *rule =
        json_pack("{s:s,s:o}", "host", denial->host.text, "ports",
                  denial->port ? json_pack("[i]", denial->port) : rule_default_ports());
    if (reason == DENIAL_PRIVATE || host_classify(&denial->host) != ADDRESS_PUBLIC)
        json_object_set_new(rule, "private", json_true());
    if (reason == DENIAL_REQUEST && !restrict_to_request(rule, denial))
        return NULL;
    return json_incref(rule);
}
