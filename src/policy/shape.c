#include "policy/shape.h"

#include "base/mem.h"
#include "base/suggest.h"
#include "base/units.h"

#include <string.h>

const struct shape SWITCH_SHAPE = {.kind = SHAPE_BOOL};

struct visit {
    const struct shape *shape;
    const json_t *value;
    const char *label;
    struct spot spot;
    struct spot *fault;
    struct err *e;
};

static int check(struct visit v);

static struct visit inside(struct visit v, const struct shape *shape, const json_t *value,
                           const char *label, struct spot spot)
{
    return (struct visit){shape, value, label, spot, v.fault, v.e};
}

/* A value is not quoted: it may be a secret that was put in the wrong place. */
static int refuse(struct visit v, const char *usual)
{
    const char *what = v.shape->what ? v.shape->what : usual;
    err_set(v.e, &ERR_INVALID, "%.100s must be %s", v.label, what);
    return err_remedy(v.e, "Write %s.", what);
}

static bool in_range(const struct shape *shape, double number)
{
    return number >= shape->min && number <= shape->max;
}

static int check_any(struct visit v)
{
    (void)v;
    return 0;
}

static int refuse_word(struct visit v, const char *const *words)
{
    AUTO_BUF struct buf all = {.max = 256};
    const char *typed = json_plain_text(v.value);
    struct suggestion nearest = {.typed = typed ? typed : ""};
    for (size_t i = 0; words[i]; i++) {
        buf_printf(&all, "%s%s", i == 0 ? "" : words[i + 1] ? ", " : " or ", words[i]);
        suggest_consider(&nearest, words[i]);
    }
    refuse(v, buf_str(&all));
    if (nearest.best && nearest.distance == 0)
        return err_remedy(v.e, "Write %s without quotes.", nearest.best);
    if (!nearest.best)
        return -1;
    err_set(v.e, &ERR_INVALID, "%.100s must be %s, not '%s'", v.label, buf_str(&all), typed);
    return err_remedy(v.e, "Did you mean '%s'?", nearest.best);
}

static int check_bool(struct visit v)
{
    static const char *const words[] = {"true", "false", NULL};
    return json_is_boolean(v.value) ? 0 : refuse_word(v, words);
}

static int check_word(struct visit v)
{
    for (size_t i = 0; json_plain_text(v.value) && v.shape->words[i]; i++)
        if (strcmp(json_plain_text(v.value), v.shape->words[i]) == 0)
            return 0;
    return refuse_word(v, v.shape->words);
}

static int check_number(struct visit v)
{
    bool whole = v.shape->kind == SHAPE_INTEGER;
    if ((whole ? json_is_integer(v.value) : json_is_number(v.value)) &&
        in_range(v.shape, json_number_value(v.value)))
        return 0;
    AUTO_FREE char *what = mem_format("a %snumber from %.10g to %.10g", whole ? "whole " : "",
                                      v.shape->min, v.shape->max);
    refuse(v, what);
    if (json_is_string(v.value))
        err_remedy(v.e, "Write it in digits, with no quotes and no leading zero.");
    return -1;
}

static bool read_size(const json_t *value, uint64_t *bytes)
{
    struct err e;
    if (json_plain_text(value))
        return units_parse_size("", json_plain_text(value), bytes, &e) == 0;
    *bytes = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

uint64_t shape_bytes(const json_t *size)
{
    uint64_t bytes = 0;
    return read_size(size, &bytes) ? bytes : 0;
}

int64_t shape_ms(const json_t *duration)
{
    struct err e;
    double seconds = json_number_value(duration);
    int64_t ms = seconds > 0 && seconds < 1e12 ? (int64_t)(seconds * 1000 + 0.999) : 0;
    if (json_plain_text(duration))
        units_parse_duration("", json_plain_text(duration), &ms, &e);
    return ms;
}

static int check_size(struct visit v)
{
    uint64_t bytes;
    return read_size(v.value, &bytes) ? 0 : refuse(v, "a size such as 512M or 2G");
}

static int check_duration(struct visit v)
{
    int64_t ms = shape_ms(v.value);
    if (ms > 0 && (double)ms <= v.shape->max * 1000)
        return 0;
    AUTO_FREE char *what = mem_format("a duration such as 90s or 15m, above zero and at most %s",
                                      units_duration((int64_t)v.shape->max * 1000).text);
    return refuse(v, what);
}

static bool class_has(const char *class, char c)
{
    for (const char *next = class; next && *next; next++) {
        bool is_range = next[1] == '-' && next[2];
        if (c >= next[0] && c <= next[is_range ? 2 : 0])
            return true;
        next += is_range ? 2 : 0;
    }
    return !class;
}

static int check_text(struct visit v)
{
    const char *text = json_plain_text(v.value);
    bool valid = text && in_range(v.shape, (double)strlen(text));
    for (size_t i = 0; valid && text[i]; i++)
        valid = class_has(i == 0 && v.shape->first ? v.shape->first : v.shape->rest, text[i]);
    if (valid)
        return 0;
    AUTO_FREE char *what = mem_format("text of %.0f to %.0f bytes", v.shape->min, v.shape->max);
    refuse(v, what);
    if (json_is_number(v.value) || json_is_boolean(v.value))
        err_remedy(v.e, "If this is meant as text, put it in quotes.");
    return -1;
}

static int check_count(struct visit v, size_t count)
{
    if (in_range(v.shape, (double)count))
        return 0;
    if (count > 0) {
        err_set(v.e, &ERR_INVALID, "%.100s can have at most %.0f entries", v.label, v.shape->max);
        return err_remedy(v.e, "Remove or merge some.");
    }
    err_set(v.e, &ERR_INVALID, "%.100s is empty", v.label);
    return err_remedy(v.e, "Give it at least one entry.");
}

static int check_list(struct visit v)
{
    if (!json_is_array(v.value))
        return refuse(v, "a list, as [a, b] or as lines that start with '- '");
    if (check_count(v, json_array_size(v.value)) < 0)
        return -1;
    AUTO_FREE char *label = mem_format("an item of %.80s", v.label);
    for (size_t i = 0; i < json_array_size(v.value); i++)
        if (check(inside(v, v.shape->item, json_array_get(v.value, i), label,
                         (struct spot){.parent = v.value, .index = i})) < 0)
            return -1;
    return 0;
}

static int check_map(struct visit v)
{
    if (!json_is_object(v.value))
        return refuse(v, "a mapping of names to settings");
    if (check_count(v, json_object_size(v.value)) < 0)
        return -1;
    AUTO_FREE char *label = mem_format("a name in %.80s", v.label);
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)v.value, key, value) {
        AUTO_JSON json_t *name = json_string(key);
        if (check(inside(v, v.shape->key, name, label, (struct spot){v.value, key, 0, true})) < 0 ||
            check(inside(v, v.shape->item, value, key, (struct spot){v.value, key, 0, false})) < 0)
            return -1;
    }
    return 0;
}

static const struct field *find_field(const struct shape *shape, const char *key)
{
    for (; shape; shape = shape->record)
        for (const struct field *field = shape->fields; field->key; field++)
            if (strcmp(field->key, key) == 0)
                return field;
    return NULL;
}

static int refuse_key(struct visit v, const char *key)
{
    AUTO_BUF struct buf all = {.max = 300};
    struct suggestion nearest = {.typed = key};
    for (const struct shape *shape = v.shape; shape; shape = shape->record) {
        for (const struct field *field = shape->fields; field->key; field++) {
            suggest_consider(&nearest, field->key);
            buf_printf(&all, "%s%s", all.len ? ", " : "", field->key);
        }
    }
    *v.fault = (struct spot){v.value, key, 0, true};
    err_set(v.e, &ERR_INVALID, "unknown key '%.*s' in %.100s", (int)min_u64(strcspn(key, ":"), 100),
            key, v.label);
    if (strchr(key, ':'))
        return err_remedy(v.e, "Put a space after the ':'.");
    if (nearest.best)
        return err_remedy(v.e, "Did you mean '%s'?", nearest.best);
    return err_remedy(v.e, "The keys here are: %s.", buf_str(&all));
}

static int check_record(struct visit v)
{
    if (!json_is_object(v.value)) {
        AUTO_FREE char *what =
            mem_format("a mapping, with keys such as `%s:`", v.shape->fields->key);
        return refuse(v, what);
    }
    if (json_object_size(v.value) == 0 && v.shape->min > 0)
        return check_count(v, 0);
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)v.value, key, value) {
        const struct field *field = find_field(v.shape, key);
        if (!field)
            return refuse_key(v, key);
        if (check(inside(v, field->shape, value, key, (struct spot){v.value, key, 0, false})) < 0)
            return -1;
    }
    *v.fault = v.spot;
    for (const struct field *field = v.shape->fields; field->key; field++) {
        if (field->required && !json_object_get(v.value, field->key)) {
            err_set(v.e, &ERR_INVALID, "%.100s has no `%s`", v.label, field->key);
            return err_remedy(v.e, "Add `%s`. %s", field->key, field->help);
        }
    }
    return 0;
}

static int check_either(struct visit v)
{
    v.shape = json_is_object(v.value) ? v.shape->record : v.shape->item;
    return check(v);
}

bool shape_may_be_null(const struct shape *shape)
{
    for (const struct field *field = shape->fields; field && field->key; field++)
        if (field->required)
            return false;
    return (shape->kind == SHAPE_LIST || shape->kind == SHAPE_MAP || shape->kind == SHAPE_RECORD) &&
           shape->min == 0;
}

static int check(struct visit v)
{
    static int (*const checkers[])(struct visit) = {
        [SHAPE_ANY] = check_any,        [SHAPE_BOOL] = check_bool,
        [SHAPE_INTEGER] = check_number, [SHAPE_NUMBER] = check_number,
        [SHAPE_SIZE] = check_size,      [SHAPE_DURATION] = check_duration,
        [SHAPE_TEXT] = check_text,      [SHAPE_WORD] = check_word,
        [SHAPE_LIST] = check_list,      [SHAPE_MAP] = check_map,
        [SHAPE_RECORD] = check_record,  [SHAPE_EITHER] = check_either,
    };
    if (json_is_null(v.value) && shape_may_be_null(v.shape))
        return 0;
    *v.fault = v.spot;
    if (checkers[v.shape->kind](v) < 0)
        return -1;
    *v.fault = v.spot;
    return v.shape->check ? v.shape->check(v.value, v.e) : 0;
}

int shape_check(const struct shape *shape, const json_t *value, const char *label, struct spot *at,
                struct err *e)
{
    struct spot unwanted;
    return check((struct visit){shape, value, label, {0}, at ? at : &unwanted, e});
}
