#include "daemon/core/fields.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const int64_t LONGEST_DURATION = DAYS(365);

struct fields fields_of(const json_t *object, const char *prefix, const char *known, struct err *e)
{
    struct fields f = {json_is_object(object) ? object : NULL, prefix, e, false};
    if (object && !f.object) {
        f.failed = true;
        err_set(e, &ERR_INVALID, "%.*s must be a JSON object",
                *prefix ? (int)strlen(prefix) - 1 : INT32_MAX, *prefix ? prefix : "the body");
    }
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)f.object, key, value) {
        if (!f.failed && !text_list_has(slice_str(known), ' ', key)) {
            f.failed = true;
            err_set(e, &ERR_INVALID, "unknown key '%s%.100s'", prefix, key);
            err_remedy(e, "The keys here are: %s.", known);
        }
    }
    return f;
}

int fields_finish(const struct fields *f)
{
    return f->failed ? -1 : 0;
}

void fields_refuse(struct fields *f, const char *key, const char *expectation)
{
    if (!f->failed)
        err_set(f->e, &ERR_INVALID, "%s%.100s must be %s", f->prefix, key, expectation);
    f->failed = true;
}

const json_t *fields_get(const struct fields *f, const char *key)
{
    const json_t *value = json_object_get(f->object, key);
    return f->failed || json_is_null(value) ? NULL : value;
}

const json_t *fields_object(struct fields *f, const char *key)
{
    const json_t *value = fields_get(f, key);
    if (value && !json_is_object(value))
        fields_refuse(f, key, "an object");
    return fields_get(f, key);
}

const json_t *fields_array(struct fields *f, const char *key, size_t most)
{
    const json_t *value = fields_get(f, key);
    if (value && (!json_is_array(value) || json_array_size(value) > most)) {
        AUTO_FREE char *expectation = mem_format("an array of at most %zu items", most);
        fields_refuse(f, key, expectation);
    }
    return fields_get(f, key);
}

void fields_bool(struct fields *f, const char *key, bool *out)
{
    const json_t *value = fields_get(f, key);
    if (json_is_boolean(value))
        *out = json_is_true(value);
    else if (value)
        fields_refuse(f, key, "true or false");
}

void fields_uint(struct fields *f, const char *key, uint64_t least, uint64_t most, uint64_t *out)
{
    const json_t *value = fields_get(f, key);
    uint64_t number = (uint64_t)json_integer_value(value);
    if (json_is_integer(value) && number >= least && number <= most) {
        *out = number;
    } else if (value) {
        AUTO_FREE char *expectation =
            mem_format("a whole number from %" PRIu64 " to %" PRIu64, least, most);
        fields_refuse(f, key, expectation);
    }
}

void fields_string(struct fields *f, const char *key, size_t longest, const char **out)
{
    const json_t *value = fields_get(f, key);
    const char *text = json_plain_text(value);
    if (text && *text && strlen(text) <= longest) {
        *out = text;
    } else if (value) {
        AUTO_FREE char *expectation = mem_format("a string of 1 to %zu bytes without NUL", longest);
        fields_refuse(f, key, expectation);
    }
}

void fields_name(struct fields *f, const char *key, const char **out)
{
    const json_t *value = fields_get(f, key);
    const char *text = json_plain_text(value);
    bool valid = text && isalnum((unsigned char)text[0]) && strlen(text) <= 63;
    for (const char *next = text; valid && *next; next++)
        valid = isalnum((unsigned char)*next) || strchr("_.-", *next);
    if (valid)
        *out = text;
    else if (value)
        fields_refuse(f, key,
                      "1 to 63 letters, digits, '_', '.' and '-', starting with a letter "
                      "or digit");
}

void fields_size(struct fields *f, const char *key, uint64_t *out)
{
    const json_t *value = fields_get(f, key);
    if (json_plain_text(value))
        f->failed = units_parse_size(key, json_plain_text(value), out, f->e) < 0;
    else if (json_is_integer(value) && json_integer_value(value) >= 0)
        *out = (uint64_t)json_integer_value(value);
    else if (value)
        fields_refuse(f, key, "a number of bytes, or a size such as \"2G\"");
}

void fields_duration(struct fields *f, const char *key, int64_t *ms)
{
    const json_t *value = fields_get(f, key);
    double seconds = json_number_value(value);
    int64_t given = seconds > 0 && seconds < 1e12 ? (int64_t)(seconds * 1000 + 0.999) : 0;
    if (json_plain_text(value))
        f->failed = units_parse_duration(key, json_plain_text(value), &given, f->e) < 0;
    if (given > 0 && given <= LONGEST_DURATION)
        *ms = given;
    else if (value)
        fields_refuse(f, key, "a duration such as 90s, more than zero and at most 365 days");
}

void fields_bytes(struct fields *f, const char *key, const json_t *value, struct buf *out)
{
    const char *encoded = json_plain_text(json_object_get(value, "base64"));
    if (json_is_string(value))
        buf_append(out, json_string_value(value), json_string_length(value));
    else if (!encoded || json_object_size(value) != 1 ||
             !text_base64_decode(out, slice_str(encoded)))
        fields_refuse(f, key, "a string, or {\"base64\": \"...\"}");
}

static void put_text(struct fields *f, const char *key, const json_t *value, struct buf *text,
                     struct buf *message, uint8_t tag)
{
    fields_bytes(f, key, value, text);
    if (strlen(buf_str(text)) != text->len)
        fields_refuse(f, key, "free of NUL bytes");
    msg_put(message, tag, buf_slice(text));
}

void fields_put_text(struct fields *f, const char *key, const json_t *value, struct buf *message,
                     uint8_t tag)
{
    AUTO_BUF struct buf text = {.max = MIB(2)};
    if (value)
        put_text(f, key, value, &text, message, tag);
}

void fields_put_env(struct fields *f, struct buf *message)
{
    const char *name;
    const json_t *value;
    json_t *env = (json_t *)fields_object(f, "env");
    json_object_foreach (env, name, value) {
        if (!*name || strchr(name, '='))
            fields_refuse(f, "env", "keyed by names that are not empty and hold no '='");
        AUTO_BUF struct buf text = {.max = MIB(2)};
        buf_printf(&text, "%s=", name);
        put_text(f, "env", value, &text, message, GF_ENV);
    }
}
