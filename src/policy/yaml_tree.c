#include "policy/yaml_tree.h"

#include "base/blame.h"
#include "base/mem.h"
#include "policy/document.h"
#include "policy/yaml_advice.h"

#include <string.h>

struct reader {
    struct yaml_tree *tree;
    size_t documents, depth;
    json_t *open[POLICY_MAX_DEPTH]; /* the lists and mappings that have not ended */
    json_t *key;                    /* of the innermost, while it waits for its value */
};

static char *name_of(struct spot spot)
{
    if (spot.key)
        return mem_format("%p %d %s", (const void *)spot.parent, spot.on_key, spot.key);
    return mem_format("%p %zu", (const void *)spot.parent, spot.index);
}

static void remember(struct yaml_tree *tree, struct spot spot, yaml_mark_t at)
{
    AUTO_FREE char *name = name_of(spot);
    json_object_set_new(tree->places, name, json_pack("[i,i]", (int)at.line, (int)at.column));
}

static yaml_mark_t recall(const struct yaml_tree *tree, struct spot spot)
{
    AUTO_FREE char *name = name_of(spot);
    const json_t *place = json_object_get(tree->places, name);
    return (yaml_mark_t){.line = (size_t)json_integer_value(json_array_get(place, 0)),
                         .column = (size_t)json_integer_value(json_array_get(place, 1))};
}

static int blame_mark(const struct yaml_tree *tree, yaml_mark_t at, struct err *e)
{
    return err_blame(e, "%.200s:%zu:%zu", tree->name, at.line + 1, at.column + 1);
}

int yaml_tree_blame(const struct yaml_tree *tree, struct spot spot, struct err *e)
{
    return blame_mark(tree, recall(tree, spot), e);
}

static json_t *typed(struct slice text, bool quoted)
{
    if (quoted)
        return json_lossy(text);
    if (text.len == 0 || slice_equals(text, "~") || slice_equals(text, "null"))
        return json_null();
    if (slice_equals(text, "true") || slice_equals(text, "false"))
        return json_boolean(text.ptr[0] == 't');
    /* JSON's numbers have no leading zero, so 010 stays text and is never taken for 8 or 10. */
    json_t *number = strspn((const char *)text.ptr, "-0123456789.") == text.len
                         ? json_loadb((const char *)text.ptr, text.len, JSON_DECODE_ANY, NULL)
                         : NULL;
    return number ? number : json_lossy(text);
}

static bool wants_key(const struct reader *r)
{
    return r->depth > 0 && json_is_object(r->open[r->depth - 1]) && !r->key;
}

static void add_value(struct reader *r, json_t *value, yaml_mark_t at)
{
    json_t *parent = r->depth ? r->open[r->depth - 1] : NULL;
    struct spot spot = {parent, json_string_value(r->key), json_array_size(parent), false};
    remember(r->tree, spot, at);
    if (!parent)
        r->tree->root = value;
    else if (spot.key)
        json_object_set_new(parent, spot.key, value);
    else
        json_array_append_new(parent, value);
    json_decref(r->key);
    r->key = NULL;
}

static int on_scalar(struct reader *r, const yaml_event_t *event, struct err *e)
{
    struct slice text = slice_of(event->data.scalar.value, event->data.scalar.length);
    if (memchr(text.ptr, '\0', text.len)) {
        err_set(e, &ERR_INVALID, "this text holds a NUL");
        return err_remedy(e, "Remove the escape.");
    }
    if (!wants_key(r)) {
        add_value(r, typed(text, event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE),
                  event->start_mark);
        return 0;
    }
    r->key = json_lossy(text);
    struct spot spot = {r->open[r->depth - 1], json_string_value(r->key), 0, true};
    if (json_object_get(spot.parent, spot.key)) {
        err_set(e, &ERR_INVALID, "duplicate key '%.100s'", spot.key);
        return err_remedy(e, "Merge it with the one on line %zu.", recall(r->tree, spot).line + 1);
    }
    remember(r->tree, spot, event->start_mark);
    return 0;
}

static int on_start(struct reader *r, const yaml_event_t *event, struct err *e)
{
    if (wants_key(r)) {
        err_set(e, &ERR_INVALID, "a key cannot be a list or a mapping");
        return err_remedy(e, "Write a word before the ':', and put an IPv6 address in quotes.");
    }
    if (r->depth == POLICY_MAX_DEPTH) {
        err_set(e, &ERR_INVALID, "this is nested more than %d deep", POLICY_MAX_DEPTH);
        return err_remedy(e, "Check the indentation and the brackets.");
    }
    json_t *value = event->type == YAML_MAPPING_START_EVENT ? json_object() : json_array();
    add_value(r, value, event->start_mark);
    r->open[r->depth++] = value;
    return 0;
}

static int refuse_decoration(const yaml_char_t *anchor, const yaml_char_t *tag, struct err *e)
{
    if (!anchor && !tag)
        return 0;
    err_set(e, &ERR_INVALID, "YAML's %s are not supported", anchor ? "anchors" : "tags");
    return err_remedy(e, "%s",
                      anchor ? "Write the value out, or share settings with `extends`."
                             : "Remove the tag, or put a value that starts with '!' in quotes.");
}

static int on_event(struct reader *r, const yaml_event_t *event, struct err *e)
{
    const __typeof__(event->data) *data = &event->data;
    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        if (r->documents++ == 0)
            return 0;
        err_set(e, &ERR_INVALID, "a second document starts here");
        return err_remedy(e, "Remove the '---' and merge the two.");
    case YAML_ALIAS_EVENT:
        return yaml_advice_quote('*', e);
    case YAML_SCALAR_EVENT:
        if (refuse_decoration(data->scalar.anchor, data->scalar.tag, e) < 0)
            return -1;
        return on_scalar(r, event, e);
    case YAML_SEQUENCE_START_EVENT:
        if (refuse_decoration(data->sequence_start.anchor, data->sequence_start.tag, e) < 0)
            return -1;
        return on_start(r, event, e);
    case YAML_MAPPING_START_EVENT:
        if (refuse_decoration(data->mapping_start.anchor, data->mapping_start.tag, e) < 0)
            return -1;
        return on_start(r, event, e);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        r->depth--;
        return 0;
    default:
        return 0;
    }
}

static int read_events(struct reader *r, struct slice text, yaml_mark_t *at, struct err *e)
{
    __attribute__((cleanup(yaml_parser_delete))) yaml_parser_t parser = {0};
    if (!yaml_parser_initialize(&parser))
        return err_sys(e, "start the YAML parser");
    yaml_parser_set_encoding(&parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser, text.len ? text.ptr : (const uint8_t *)"", text.len);
    for (;;) {
        __attribute__((cleanup(yaml_event_delete))) yaml_event_t event = {0};
        if (!yaml_parser_parse(&parser, &event))
            return yaml_advice_explain(&parser, text, at, e);
        *at = event.start_mark;
        if (event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (on_event(r, &event, e) < 0)
            return -1;
    }
}

int yaml_tree_read(struct yaml_tree *tree, struct slice text, struct err *e)
{
    yaml_mark_t at = {0};
    if (text.len > POLICY_MAX_SIZE) {
        err_set(e, &ERR_TOO_LARGE, "a policy can be at most %d KiB", POLICY_MAX_SIZE / 1024);
        err_remedy(e, "Split it into several files, or use wildcards in place of many hosts.");
        return blame_mark(tree, at, e);
    }
    struct slice rest = text, mark;
    if (slice_take(&rest, 3, &mark) && slice_equals(mark, "\xef\xbb\xbf"))
        text = rest;
    tree->places = json_object();
    struct reader r = {.tree = tree};
    bool failed = yaml_advice_screen(text, &at, e) < 0 || read_events(&r, text, &at, e) < 0;
    json_decref(r.key);
    return failed ? blame_mark(tree, at, e) : 0;
}

void yaml_tree_free(struct yaml_tree *tree)
{
    json_decref(tree->root);
    json_decref(tree->places);
    tree->root = tree->places = NULL;
}
