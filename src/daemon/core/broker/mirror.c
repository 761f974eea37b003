#include "daemon/core/broker/mirror.h"

#include "base/mem.h"
#include "base/text.h"
#include "wire/http.h"

#include <ctype.h>
#include <string.h>

#define MARK "x-mcp-header"
#define OPENING "=?base64?"
#define CLOSING "?="

/* The keywords that hold schemas. Elsewhere, as in a `default`, a mark is mere data. */
static const char HOLD_BY_NAME[] =
    "properties patternProperties dependentSchemas dependencies $defs definitions";
static const char HOLD_DIRECTLY[] =
    "items prefixItems additionalItems unevaluatedItems contains additionalProperties "
    "unevaluatedProperties propertyNames contentSchema allOf anyOf oneOf not if then else";

static const double LARGEST_INTEGER = 9007199254740991; /* that JavaScript holds exactly */

static int check_mark(const json_t *schema, bool is_property, json_t *names, struct err *e)
{
    const json_t *mark = json_object_get(schema, MARK);
    if (!mark)
        return 0;
    if (!is_property)
        return err_set(e, &ERR_SERVER, "an " MARK " is not reached by `properties` alone");
    if (!http_header_is_valid((struct http_header){json_slice(mark), slice_str("")}))
        return err_set(e, &ERR_SERVER, "an " MARK " is not the name of a header");
    if (!text_list_has(slice_str("string integer boolean"), ' ', json_text_at(schema, "type", "-")))
        return err_set(e, &ERR_SERVER, "an " MARK " is not on a string, an integer or a boolean");
    AUTO_FREE char *name = slice_dup(json_slice(mark));
    for (char *next = name; *next; next++)
        *next = (char)tolower(*next);
    if (json_object_get(names, name))
        return err_set(e, &ERR_SERVER, "an " MARK " is used twice");
    return json_object_set_new(names, name, json_true());
}

enum place { ROOT, PROPERTY, ELSEWHERE };

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth */
static int check_schema(json_t *schema, enum place place, json_t *names, struct err *e)
{
    if (check_mark(schema, place == PROPERTY, names, e) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(schema); i++)
        if (check_schema(json_array_get(schema, i), ELSEWHERE, names, e) < 0)
            return -1;
    const char *keyword, *name;
    json_t *held, *member;
    json_object_foreach (schema, keyword, held) {
        if (text_list_has(slice_str(HOLD_DIRECTLY), ' ', keyword) &&
            check_schema(held, ELSEWHERE, names, e) < 0)
            return -1;
        if (!text_list_has(slice_str(HOLD_BY_NAME), ' ', keyword))
            continue;
        bool is_reached = place != ELSEWHERE && strcmp(keyword, "properties") == 0;
        json_object_foreach (held, name, member)
            if (check_schema(member, is_reached ? PROPERTY : ELSEWHERE, names, e) < 0)
                return -1;
    }
    return 0;
}

int mirror_check(const json_t *schema, struct err *e)
{
    AUTO_JSON json_t *names = json_object();
    return check_schema((json_t *)schema, ROOT, names, e);
}

static bool can_go_as_it_is(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < ' ' || text.ptr[i] > '~' ||
            (text.ptr[i] == ' ' && (i == 0 || i == text.len - 1)))
            return false;
    return !slice_starts_with(text, OPENING) || !slice_ends_with(text, CLOSING);
}

static int put_header(struct buf *head, const char *name, const json_t *value, struct err *e)
{
    double number = json_number_value(value);
    if (number > LARGEST_INTEGER || number < -LARGEST_INTEGER) {
        err_set(e, &ERR_INVALID, "the integer for the header Mcp-Param-%.100s is too large", name);
        return err_remedy(e, "Keep it within %.0f of zero.", LARGEST_INTEGER);
    }
    buf_printf(head, "Mcp-Param-%s: ", name);
    if (json_is_boolean(value)) {
        buf_printf(head, "%s", json_is_true(value) ? "true" : "false");
    } else if (json_is_number(value)) {
        buf_printf(head, "%lld", (long long)number);
    } else if (can_go_as_it_is(json_slice(value))) {
        buf_printf(head, "%s", json_string_value(value));
    } else {
        buf_printf(head, OPENING);
        text_base64_encode(head, json_slice(value));
        buf_printf(head, CLOSING);
    }
    buf_printf(head, "\r\n");
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): likewise */
int mirror_put(struct buf *head, const json_t *schema, const json_t *arguments, struct err *e)
{
    const char *key;
    const json_t *property;
    json_object_foreach (json_object_get(schema, "properties"), key, property) {
        const json_t *value = json_object_get(arguments, key);
        const char *name = json_text_at(property, MARK, NULL);
        bool is_plain = json_is_string(value) || json_is_number(value) || json_is_boolean(value);
        if ((name && is_plain && put_header(head, name, value, e) < 0) ||
            (json_is_object(value) && mirror_put(head, property, value, e) < 0))
            return -1;
    }
    return 0;
}
