#include "policy/rule_text.h"

#include "base/mem.h"
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

json_t *rule_default_ports(void)
{
    return json_pack("[i,i]", 80, 443);
}

/* YAML would take anything else for a number, a keyword or syntax. */
static bool can_stand_bare(const char *text)
{
    return (isalpha((unsigned char)text[0]) ||
            (isdigit((unsigned char)text[0]) && strchr(text, '.') != strrchr(text, '.'))) &&
           !strpbrk(text, ":[]") && strcmp(text, "true") != 0 && strcmp(text, "false") != 0 &&
           strcmp(text, "null") != 0;
}

static void put_scalar(struct buf *out, const json_t *value)
{
    if (json_is_string(value) && can_stand_bare(json_string_value(value)))
        buf_printf(out, "%s", json_string_value(value));
    else
        json_write(out, value);
}

static void put_member(struct buf *out, const char *key, const json_t *value)
{
    if (!value)
        return;
    buf_printf(out, ", %s: ", key);
    if (!json_is_array(value)) {
        put_scalar(out, value);
        return;
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        buf_printf(out, "%s", i ? ", " : "[");
        put_scalar(out, json_array_get(value, i));
    }
    buf_printf(out, "]");
}

static void put_cap(struct buf *out, const json_t *rule, const char *key)
{
    if (!json_object_get(rule, key))
        return;
    uint64_t bytes = (uint64_t)json_integer_at(rule, key), read_back = 0;
    struct unit_text rounded = units_size(bytes);
    struct err e;
    if (units_parse_size(key, rounded.text, &read_back, &e) == 0 && read_back == bytes)
        buf_printf(out, ", %s: %s", key, rounded.text);
    else
        buf_printf(out, ", %s: %" PRIu64, key, bytes);
}

static void put_mapping(struct buf *out, const json_t *rule, bool usual_ports)
{
    static const char *const keys[] = {"methods", "paths", "private", "to", "identity"};
    const json_t *ports = json_object_get(rule, "ports");
    buf_printf(out, "{host: ");
    put_scalar(out, json_object_get(rule, "host"));
    if (json_array_size(ports) == 1)
        put_member(out, "port", json_array_get(ports, 0));
    else if (!usual_ports || json_object_get(rule, "to"))
        put_member(out, "ports", ports);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        put_member(out, keys[i], json_object_get(rule, keys[i]));
    put_cap(out, rule, "max_upload");
    put_cap(out, rule, "max_download");
    buf_printf(out, "}");
}

json_t *rule_text(const json_t *rule)
{
    AUTO_BUF struct buf out = {.max = RULE_MAX_TEXT};
    AUTO_JSON json_t *usual = rule_default_ports();
    const json_t *ports = json_object_get(rule, "ports");
    const char *host = json_text_at(rule, "host", ""), *to = json_text_at(rule, "to", NULL);
    bool usual_ports = json_equal(ports, usual);
    bool is_short = json_object_size(rule) == (to ? 3 : 2);
    if (json_object_get(rule, "preset"))
        buf_printf(&out, "@%s", json_text_at(rule, "preset", ""));
    else if (is_short && json_array_size(ports) == 1)
        buf_printf(&out, "%s:%d%s%s", host, (int)json_integer_value(json_array_get(ports, 0)),
                   to ? "=" : "", to ? to : "");
    else if (is_short && usual_ports && !to && (strpbrk(host, ".@") || can_stand_bare(host)))
        buf_printf(&out, "%s", host);
    else
        put_mapping(&out, rule, usual_ports);
    return json_lossy(buf_slice(&out));
}
