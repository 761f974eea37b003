#include "json/json.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

json_t *json_parse(struct slice text, struct err *e)
{
    json_error_t problem;
    json_t *value = json_loadb((const char *)text.ptr, text.len,
                               JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    if (!value) {
        err_set(e, &ERR_INVALID, "invalid JSON at line %d, column %d: %s", problem.line,
                problem.column, problem.text);
        err_remedy(e, "Send one JSON object, in UTF-8, with no key repeated.");
    }
    return value;
}

static int append_dumped(const char *text, size_t len, void *out)
{
    return buf_append(out, text, len) ? 0 : -1;
}

void json_write(struct buf *out, const json_t *value)
{
    json_dump_callback(value, append_dumped, out,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

json_t *json_lossy(struct slice bytes)
{
    AUTO_BUF struct buf text = {.max = bytes.len * 3};
    text_repair_utf8(&text, bytes);
    return json_stringn_nocheck(buf_str(&text), text.len);
}

json_t *json_lossy_cut(const char *text, size_t most)
{
    return json_lossy(slice_of(text, strnlen(text, most)));
}

json_t *json_base64(struct slice bytes)
{
    AUTO_BUF struct buf text = {.max = bytes.len * 2 + 4};
    text_base64_encode(&text, bytes);
    return json_stringn_nocheck(buf_str(&text), text.len);
}

json_t *json_exact(struct slice bytes)
{
    return text_is_utf8(bytes) ? json_lossy(bytes)
                               : json_pack("{s:o}", "base64", json_base64(bytes));
}

json_t *json_thousandths(uint64_t count)
{
    return count % 1000 ? json_real((double)count / 1000)
                        : json_integer((json_int_t)(count / 1000));
}

struct slice json_slice(const json_t *value)
{
    return slice_of(json_string_value(value), json_string_length(value));
}

const char *json_plain_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

int64_t json_integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

const char *json_text_at(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

json_t *json_from_err(const struct err *e)
{
    return json_pack("{s:{s:s,s:o,s:o}}", "error", "code", e->kind->code, "message",
                     json_lossy(slice_str(e->cause)), "remedy", json_lossy(slice_str(e->remedy)));
}

int json_to_err(const json_t *body, struct err *e)
{
    const json_t *error = json_object_get(body, "error");
    const struct err_kind *kind = err_kind_named(json_text_at(error, "code", ""));
    err_set(e, kind, "%s", json_text_at(error, "message", "the daemon's reply made no sense"));
    return err_remedy(e, "%s", json_text_at(error, "remedy", kind->remedy));
}

void json_add_output(json_t *result, const struct capture output[2], bool base64)
{
    static const char *const names[] = {"stdout", "stderr"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_BUF struct buf both = {.max = output[i].head.len + output[i].tail.len};
        buf_append(&both, output[i].head.data, output[i].head.len);
        buf_append(&both, output[i].tail.data, output[i].tail.len);
        json_object_set_new(result, names[i],
                            base64 ? json_base64(buf_slice(&both)) : json_lossy(buf_slice(&both)));
    }
    uint64_t dropped = output[0].dropped + output[1].dropped;
    json_object_set_new(result, "truncated", json_boolean(dropped > 0));
    json_object_set_new(result, "dropped_bytes", json_integer((json_int_t)dropped));
}

size_t json_count_values(struct slice json)
{
    size_t count = 1;
    bool is_quoted = false;
    for (size_t i = 0; i < json.len; i++) {
        uint8_t byte = json.ptr[i];
        count += !is_quoted && (byte == ',' || byte == '[' || byte == '{');
        is_quoted = is_quoted != (byte == '"');
        i += byte == '\\';
    }
    return count;
}
