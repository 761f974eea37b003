#include "cli/fields.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

bool field_is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

bool field_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(field_text(object, key), text) == 0;
}

const char *field_text(const json_t *object, const char *key)
{
    return json_text_at(object, key, "");
}

json_t *field_object(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

struct unit_text field_time_from_now(const json_t *object, const char *key)
{
    struct tm when = {0};
    if (!strptime(field_text(object, key), "%Y-%m-%dT%H:%M:%S", &when))
        return (struct unit_text){"-"};
    int64_t seconds = llabs(clock_wall_ms() / 1000 - timegm(&when));
    return seconds ? units_duration(SECONDS(seconds)) : (struct unit_text){"0s"};
}

void field_put_value(struct buf *out, const json_t *value)
{
    if (json_is_string(value))
        buf_printf(out, "%s", json_string_value(value));
    else if (json_object_get(value, "base64"))
        text_base64_decode(out, slice_str(field_text(value, "base64")));
    else
        json_write(out, value);
}

void field_put_pairs(struct buf *out, json_t *object)
{
    const char *key, *separator = "";
    json_t *value;
    json_object_foreach (object, key, value) {
        if (json_is_null(value))
            continue;
        bool spaced = json_is_string(value) && strchr(json_string_value(value), ' ');
        buf_printf(out, "%s%s=%s", separator, key, spaced ? "\"" : "");
        field_put_value(out, value);
        buf_printf(out, "%s", spaced ? "\"" : "");
        separator = " ";
    }
}

void field_put_list(struct buf *out, const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        buf_printf(out, "%s", i ? ", " : "");
        if (json_is_integer(item))
            buf_printf(out, "%lld", json_integer_value(item));
        else
            field_put_value(out, item);
    }
}
