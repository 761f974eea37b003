#include "policy/shape.h"

#define QUANTITY "[0-9]+(\\.[0-9]+)? ?"

static const char SIZE_PATTERN[] = "^" QUANTITY "([KkMmGgTt][Ii]?)?[Bb]?$";
static const char DURATION_PATTERN[] = "^(" QUANTITY "([DdHhMmSs]|[Mm][Ss])?)+$";

static json_t *schema_of(const struct shape *shape, json_t *definitions);

static json_t *type_of(const struct shape *shape, const char *type)
{
    return shape_may_be_null(shape) ? json_pack("[s,s]", type, "null") : json_string(type);
}

static json_t *bound(double number)
{
    return json_thousandths((uint64_t)(number * 1000));
}

static json_t *describe_text(const struct shape *shape)
{
    json_t *schema = json_pack("{s:s,s:o,s:o}", "type", "string", "minLength", bound(shape->min),
                               "maxLength", bound(shape->max));
    if (shape->first && shape->rest)
        json_object_set_new(schema, "pattern",
                            json_sprintf("^[%s][%s]*$", shape->first, shape->rest));
    else if (shape->first)
        json_object_set_new(schema, "pattern", json_sprintf("^[%s]", shape->first));
    else if (shape->rest)
        json_object_set_new(schema, "pattern", json_sprintf("^[%s]*$", shape->rest));
    return schema;
}

static json_t *describe_words(const struct shape *shape)
{
    json_t *words = json_array();
    for (size_t i = 0; shape->words[i]; i++)
        json_array_append_new(words, json_string(shape->words[i]));
    return json_pack("{s:o}", "enum", words);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables, which are constant */
static json_t *describe_record(const struct shape *shape, json_t *definitions)
{
    json_t *properties = json_object();
    AUTO_JSON json_t *required = json_array();
    json_t *least = shape->min > 0 ? json_integer(1) : NULL;
    for (const struct shape *part = shape; part; part = part->record) {
        for (const struct field *field = part->fields; field->key; field++) {
            json_t *property = json_pack("{s:s}", "description", field->help);
            AUTO_JSON json_t *schema = schema_of(field->shape, definitions);
            json_object_update(property, schema);
            json_object_set_new(properties, field->key, property);
            if (field->required)
                json_array_append_new(required, json_string(field->key));
        }
    }
    return json_pack("{s:o,s:o,s:O*,s:o*,s:b}", "type", type_of(shape, "object"), "properties",
                     properties, "required", json_array_size(required) ? required : NULL,
                     "minProperties", least, "additionalProperties", false);
}

static json_t *describe(const struct shape *shape, json_t *definitions)
{
    switch (shape->kind) {
    case SHAPE_ANY:
        break;
    case SHAPE_BOOL:
        return json_pack("{s:s}", "type", "boolean");
    case SHAPE_INTEGER:
    case SHAPE_NUMBER:
        return json_pack("{s:s,s:o,s:o}", "type",
                         shape->kind == SHAPE_NUMBER ? "number" : "integer", "minimum",
                         bound(shape->min), "maximum", bound(shape->max));
    case SHAPE_SIZE:
        return json_pack("{s:[s,s],s:i,s:s}", "type", "string", "integer", "minimum", 0, "pattern",
                         SIZE_PATTERN);
    case SHAPE_DURATION:
        return json_pack("{s:[s,s],s:i,s:o,s:s}", "type", "string", "number", "exclusiveMinimum", 0,
                         "maximum", bound(shape->max), "pattern", DURATION_PATTERN);
    case SHAPE_TEXT:
        return describe_text(shape);
    case SHAPE_WORD:
        return describe_words(shape);
    case SHAPE_LIST:
        return json_pack("{s:o,s:o,s:o,s:o}", "type", type_of(shape, "array"), "items",
                         schema_of(shape->item, definitions), "minItems", bound(shape->min),
                         "maxItems", bound(shape->max));
    case SHAPE_MAP:
        return json_pack("{s:o,s:o,s:o,s:o}", "type", type_of(shape, "object"), "propertyNames",
                         schema_of(shape->key, definitions), "additionalProperties",
                         schema_of(shape->item, definitions), "maxProperties", bound(shape->max));
    case SHAPE_RECORD:
        return describe_record(shape, definitions);
    case SHAPE_EITHER:
        return json_pack("{s:{s:s},s:o,s:o}", "if", "type", "object", "then",
                         schema_of(shape->record, definitions), "else",
                         schema_of(shape->item, definitions));
    }
    return json_object();
}

static json_t *schema_of(const struct shape *shape, json_t *definitions)
{
    if (!shape->definition)
        return describe(shape, definitions);
    if (!json_object_get(definitions, shape->definition))
        json_object_set_new(definitions, shape->definition, describe(shape, definitions));
    return json_pack("{s:s+}", "$ref", "#/$defs/", shape->definition);
}
/* NOLINTEND(misc-no-recursion) */

json_t *shape_schema(const struct shape *shape)
{
    json_t *definitions = json_object();
    json_t *schema = json_pack("{s:s}", "$schema", "https://json-schema.org/draft/2020-12/schema");
    AUTO_JSON json_t *root = describe(shape, definitions);
    json_object_update(schema, root);
    json_object_set_new(schema, "$defs", definitions);
    return schema;
}
