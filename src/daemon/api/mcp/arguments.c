#include "daemon/api/mcp/arguments.h"

#include "daemon/core/fields.h"

#include <string.h>

static json_t *describe(const struct argument *row)
{
    static const char *const types[] = {[ARG_TEXT] = "string",
                                        [ARG_WORD] = "string",
                                        [ARG_NUMBER] = "integer",
                                        [ARG_FLAG] = "boolean",
                                        [ARG_PIXELS] = "array"};
    json_t *schema =
        json_pack("{s:s,s:s}", "type", types[row->kind], "description", row->description);
    if (row->kind == ARG_NUMBER)
        json_object_update_new(schema, json_pack("{s:i,s:I,s:o*}", "minimum", 1, "maximum",
                                                 (json_int_t)row->most, "default",
                                                 row->usual ? json_integer(row->usual) : NULL));
    if (row->kind == ARG_PIXELS)
        json_object_update_new(schema, json_pack("{s:{s:s},s:I,s:I}", "items", "type", "integer",
                                                 "minItems", (json_int_t)row->most, "maxItems",
                                                 (json_int_t)row->most));
    if (row->choices)
        json_object_set_new(schema, "enum", json_array());
    for (const char *const *choice = row->choices; choice && *choice; choice++)
        json_array_append_new(json_object_get(schema, "enum"), json_string(*choice));
    return schema;
}

json_t *arguments_schema(const struct argument *rows)
{
    json_t *properties = json_object(), *required = json_array();
    for (const struct argument *row = rows; row->name; row++) {
        json_object_set_new(properties, row->name, describe(row));
        if (row->is_required)
            json_array_append_new(required, json_string(row->name));
    }
    return json_pack("{s:s,s:o,s:o,s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

static json_t *read_word(struct fields *f, const struct argument *row)
{
    const char *word = NULL;
    fields_string(f, row->name, (size_t)row->most, &word);
    if (!word || !row->choices)
        return json_string(word);
    AUTO_BUF struct buf expectation = {.max = 512};
    for (const char *const *choice = row->choices; *choice; choice++) {
        if (strcmp(*choice, word) == 0)
            return json_string(word);
        buf_printf(&expectation, "%s %s", expectation.len ? "," : "one of", *choice);
    }
    fields_refuse(f, row->name, buf_str(&expectation));
    return NULL;
}

static json_t *read_number(struct fields *f, const struct argument *row)
{
    /* To JSON Schema, 30.0 is an integer. */
    double real = json_real_value(fields_get(f, row->name));
    if (real >= 1 && real <= (double)row->most && real == (double)(json_int_t)real)
        return json_integer((json_int_t)real);
    uint64_t number = (uint64_t)row->usual;
    fields_uint(f, row->name, 1, (uint64_t)row->most, &number);
    return number ? json_integer((json_int_t)number) : NULL;
}

/* NULL if it is absent or refused. */
static json_t *read_one(struct fields *f, const struct argument *row)
{
    json_t *value = (json_t *)fields_get(f, row->name);
    bool flag = false;
    if (!value && row->is_required)
        fields_refuse(f, row->name, "given");
    switch (row->kind) {
    case ARG_TEXT:
        if (value && !json_is_string(value))
            fields_refuse(f, row->name, "a string");
        return json_incref(value);
    case ARG_WORD:
        return !row->is_required && json_is_string(value) && !json_string_length(value)
                   ? NULL
                   : read_word(f, row);
    case ARG_NUMBER:
        return read_number(f, row);
    case ARG_PIXELS:
        return json_deep_copy(fields_array(f, row->name, (size_t)row->most));
    case ARG_FLAG:
        break;
    }
    fields_bool(f, row->name, &flag);
    return json_boolean(flag);
}

json_t *arguments_read(const struct argument *rows, const json_t *given, struct err *e)
{
    AUTO_BUF struct buf names = {.max = 256};
    for (const struct argument *row = rows; row->name; row++)
        buf_printf(&names, "%s%s", names.len ? " " : "", row->name);
    struct fields f = fields_of(given, "", buf_str(&names), e);
    AUTO_JSON json_t *read = json_object();
    for (const struct argument *row = rows; row->name; row++)
        json_object_set_new(read, row->name, read_one(&f, row));
    return fields_finish(&f) < 0 ? NULL : json_incref(read);
}
