#include "policy/tools/schema.h"

#include <stdio.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_STEPS = 1000000, BYTES_PER_STEP = 64, MAX_REFERENCE = 512 };

struct walk {
    const json_t *root;
    int64_t steps_left;
    unsigned depth;
    char path[256];
    struct err *e;
};

bool schema_same(const json_t *a, const json_t *b)
{
    /* A real is passed on with 15 digits, so a longer one would name a neighbour of that id. */
    double number = json_number_value(a);
    if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
        return number == json_number_value(b) && number > -1e15 && number < 1e15;
    return json_equal(a, b);
}

static bool spend(struct walk *w, size_t steps)
{
    w->steps_left -= (int64_t)steps;
    return w->steps_left >= 0;
}

static bool refuse(const struct walk *w, const char *what, const char *detail)
{
    err_set(w->e, &ERR_INVALID, "%s %s%.100s", w->path, what, detail);
    return false;
}

static bool has_type(const json_t *value, const json_t *name)
{
    struct slice type = slice_str(json_is_string(name) ? json_string_value(name) : "");
    double number = json_number_value(value);
    if (slice_equals(type, "integer"))
        return json_is_number(value) &&
               (number > 9e15 || number < -9e15 || number == (double)(int64_t)number);
    return slice_equals(type, json_is_object(value)   ? "object"
                              : json_is_array(value)  ? "array"
                              : json_is_string(value) ? "string"
                              : json_is_number(value) ? "number"
                              : json_is_null(value)   ? "null"
                                                      : "boolean");
}

static bool check_type(struct walk *w, const json_t *schema, const json_t *value)
{
    const json_t *type = json_object_get(schema, "type");
    bool fits = json_is_string(type) ? has_type(value, type) : !json_is_array(type);
    for (size_t i = 0; !fits && i < json_array_size(type) && spend(w, 1); i++)
        fits = has_type(value, json_array_get(type, i));
    if (fits || (json_is_null(value) && json_is_true(json_object_get(schema, "nullable"))))
        return true;
    return json_is_string(type) ? refuse(w, "must have the type ", json_string_value(type))
                                : refuse(w, "has none of the types allowed", "");
}

static bool is_same(struct walk *w, const json_t *wanted, const json_t *value)
{
    size_t size = json_is_object(wanted) || json_is_array(wanted)
                      ? json_dumpb(wanted, NULL, 0, JSON_COMPACT) * BYTES_PER_STEP
                      : json_string_length(wanted);
    return spend(w, 1 + size / BYTES_PER_STEP) && schema_same(wanted, value);
}

static bool check_choice(struct walk *w, const json_t *schema, const json_t *value)
{
    const json_t *choices = json_object_get(schema, "enum"),
                 *only = json_object_get(schema, "const");
    bool fits = !json_is_array(choices);
    for (size_t i = 0; !fits && i < json_array_size(choices) && w->steps_left > 0; i++)
        fits = is_same(w, json_array_get(choices, i), value);
    return (fits && (!only || is_same(w, only, value))) || refuse(w, "is not a value allowed", "");
}

static bool check_range(const struct walk *w, const json_t *schema, double amount,
                        const char *least_key, const char *most_key, bool is_exclusive)
{
    const json_t *least = json_object_get(schema, least_key),
                 *most = json_object_get(schema, most_key);
    double low = json_number_value(least), high = json_number_value(most);
    if (json_is_number(least) && (is_exclusive ? amount <= low : amount < low))
        return refuse(w, "breaks its ", least_key);
    if (json_is_number(most) && (is_exclusive ? amount >= high : amount > high))
        return refuse(w, "breaks its ", most_key);
    return true;
}

static bool check_amounts(struct walk *w, const json_t *schema, const json_t *value)
{
    double number = json_number_value(value);
    if (json_is_number(value))
        return check_range(w, schema, number, "minimum", "maximum", false) &&
               check_range(w, schema, number, "exclusiveMinimum", "exclusiveMaximum", true);
    if (json_is_array(value))
        return check_range(w, schema, (double)json_array_size(value), "minItems", "maxItems",
                           false);
    const char *text = json_string_value(value);
    size_t len = json_string_length(value), characters = 0;
    if (!text || !(json_object_get(schema, "minLength") || json_object_get(schema, "maxLength")))
        return true;
    for (size_t i = 0; i < len; i++)
        characters += ((uint8_t)text[i] & 0xc0) != 0x80;
    return spend(w, len / BYTES_PER_STEP) &&
           check_range(w, schema, (double)characters, "minLength", "maxLength", false);
}

/* NULL unless it is a plain pointer into this schema. */
static const json_t *resolve(struct walk *w, const json_t *reference)
{
    struct slice rest = json_slice(reference), part;
    if (!json_is_string(reference) || rest.len > MAX_REFERENCE || !spend(w, rest.len / 8))
        return NULL;
    bool more = slice_split(&rest, '/', &part);
    const json_t *found = slice_equals(part, "#") ? w->root : NULL;
    while (more && found) {
        more = slice_split(&rest, '/', &part);
        uint64_t index;
        found = json_is_array(found) && slice_to_u64(part, &index)
                    ? json_array_get(found, index)
                    : json_object_getn(found, (const char *)part.ptr, part.len);
    }
    return found;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it */
static bool check(struct walk *w, const json_t *schema, const json_t *value);

static bool check_within(struct walk *w, const char *name, const json_t *schema,
                         const json_t *value)
{
    size_t end = strlen(w->path);
    snprintf(w->path + end, sizeof w->path - end, ".%.60s", name);
    bool fits = check(w, schema, value);
    w->path[end] = '\0';
    return fits;
}

static bool check_members(struct walk *w, const json_t *schema, const json_t *object)
{
    size_t i;
    const char *name;
    const json_t *value;
    json_array_foreach (json_object_get(schema, "required"), i, value) {
        name = json_string_value(value);
        if (!spend(w, 1 + json_string_length(value) / BYTES_PER_STEP) ||
            (name && !json_object_get(object, name)))
            return refuse(w, "lacks ", name ? name : "");
    }
    /* Patterns are not enforced, so there is no telling which members are additional. */
    const json_t *others = json_object_get(schema, "patternProperties")
                               ? NULL
                               : json_object_get(schema, "additionalProperties");
    json_object_foreach ((json_t *)object, name, value) {
        const json_t *own = json_object_get(json_object_get(schema, "properties"), name);
        if (!spend(w, strlen(name) / BYTES_PER_STEP) ||
            !check_within(w, name, own ? own : others, value))
            return false;
    }
    return true;
}

static bool check_items(struct walk *w, const json_t *schema, const json_t *array)
{
    const json_t *items = json_object_get(schema, "items"), *value;
    const json_t *first = json_is_array(items) ? items : json_object_get(schema, "prefixItems");
    size_t i;
    json_array_foreach (array, i, value) {
        char index[24];
        snprintf(index, sizeof index, "%zu", i);
        if (!check_within(w, index, i < json_array_size(first) ? json_array_get(first, i) : items,
                          value))
            return false;
    }
    return true;
}

static bool check_any(struct walk *w, const json_t *choices, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(choices) && w->steps_left >= 0; i++)
        if (check(w, json_array_get(choices, i), value))
            return true;
    return !json_array_size(choices) || refuse(w, "has none of the forms allowed", "");
}

static bool check_combined(struct walk *w, const json_t *schema, const json_t *value)
{
    size_t i;
    const json_t *part;
    json_array_foreach (json_object_get(schema, "allOf"), i, part)
        if (!check(w, part, value))
            return false;
    /* Forms may differ only in a keyword that is not enforced, so more than one may fit. */
    return check(w, resolve(w, json_object_get(schema, "$ref")), value) &&
           check_any(w, json_object_get(schema, "anyOf"), value) &&
           check_any(w, json_object_get(schema, "oneOf"), value);
}

static bool check(struct walk *w, const json_t *schema, const json_t *value)
{
    if (!spend(w, w->depth < MAX_DEPTH ? 1 : MAX_STEPS))
        return false;
    if (!json_is_object(schema))
        return !json_is_false(schema) || refuse(w, "is not allowed", "");
    w->depth++;
    bool fits = check_type(w, schema, value) && check_choice(w, schema, value) &&
                check_amounts(w, schema, value) &&
                (!json_is_object(value) || check_members(w, schema, value)) &&
                check_items(w, schema, value) && check_combined(w, schema, value);
    w->depth--;
    return fits;
}
/* NOLINTEND(misc-no-recursion) */

int schema_check(const json_t *schema, const json_t *value, const char *label, struct err *e)
{
    struct walk w = {.root = schema, .steps_left = MAX_STEPS, .e = e};
    snprintf(w.path, sizeof w.path, "%s", label);
    bool fits = check(&w, schema, value);
    if (w.steps_left < 0)
        err_set(e, &ERR_TOO_LARGE, "%s cannot be checked: too large, or the schema loops", label);
    return fits && w.steps_left >= 0 ? 0 : err_remedy(e, "See the tool's schema in tools/list.");
}
