/* The `action` of OpenAI's computer_call. */
#include "daemon/core/desktop/action.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

enum { PIXELS_A_NOTCH = 100, MOST_KEYS = 16, LONGEST_KEY = 32 };

static const struct type {
    const char *name, *action, *known, *required;
} TYPES[] = {
    {"click", "left_click", "type x y button keys", "x y"},
    {"double_click", "double_click", "type x y keys", "x y"},
    {"drag", "left_click_drag", "type path keys", "path"},
    {"keypress", "key", "type keys", "keys"},
    {"move", "mouse_move", "type x y keys", "x y"},
    {"screenshot", "screenshot", "type", ""},
    {"scroll", "scroll", "type x y scroll_x scroll_y keys", "x y"},
    {"type", "type", "type text", "text"},
    {"wait", "wait", "type", ""},
};

static json_t *read_point(struct fields *f)
{
    uint64_t x = 0, y = 0;
    fields_uint(f, "x", 0, ACTION_MAX_COORDINATE, &x);
    fields_uint(f, "y", 0, ACTION_MAX_COORDINATE, &y);
    return fields_get(f, "x") ? json_pack("[i,i]", (int)x, (int)y) : NULL;
}

static json_t *read_path(struct fields *f)
{
    const json_t *given = fields_array(f, "path", ACTION_MAX_PATH);
    if (given && json_array_size(given) < 2)
        fields_refuse(f, "path", "at least two points");
    json_t *path = given ? json_array() : NULL;
    for (size_t i = 0; !f->failed && i < json_array_size(given); i++) {
        struct fields point = fields_of(json_array_get(given, i), "path.", "x y", f->e);
        desktop_action_require(&point, "x y");
        json_array_append_new(path, read_point(&point));
        f->failed = fields_finish(&point) < 0;
    }
    return path;
}

static json_t *read_keys(struct fields *f, bool is_required)
{
    const json_t *given = fields_array(f, "keys", MOST_KEYS);
    AUTO_BUF struct buf chord = {.max = MOST_KEYS * (size_t)(LONGEST_KEY + 1)};
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *key = json_string_value(json_array_get(given, i));
        size_t len = json_string_length(json_array_get(given, i));
        if (key && len == 1 && (*key == '+' || *key == ' '))
            key = *key == '+' ? "plus" : "space";
        else if (!key || !len || len > LONGEST_KEY || strcspn(key, "+ ") != len)
            fields_refuse(f, "keys", "an array of names of keys, such as [\"CTRL\", \"A\"]");
        /* These name keys and not characters, so ["A"] is the key without Shift. */
        if (key && len == 1 && *key >= 'A' && *key <= 'Z')
            buf_printf(&chord, "%s%c", i ? "+" : "", *key - 'A' + 'a');
        else if (key)
            buf_printf(&chord, "%s%s", i ? "+" : "", key);
    }
    if (is_required && !chord.len)
        fields_refuse(f, "keys", "an array with a key in it");
    return chord.len ? json_lossy(buf_slice(&chord)) : NULL;
}

/* Any distance but 0 is at least one notch. */
static int read_notches(struct fields *f, const char *key)
{
    const json_t *given = fields_get(f, key);
    json_int_t pixels = json_integer_value(given);
    const json_int_t most = (json_int_t)ACTION_MAX_TIMES * PIXELS_A_NOTCH;
    if (given && (!json_is_integer(given) || pixels < -most || pixels > most)) {
        fields_refuse(f, key, "a whole number of pixels from -10000 to 10000");
        return 0;
    }
    int notches = (abs((int)pixels) + PIXELS_A_NOTCH / 2) / PIXELS_A_NOTCH;
    notches = notches ? notches : pixels != 0;
    return pixels < 0 ? -notches : notches;
}

static void read_button(struct fields *f, json_t *action)
{
    static const char *const buttons[] = {"left", "right", "middle", "back", "forward"};
    const char *button = NULL;
    fields_string(f, "button", 16, &button);
    if (!button)
        return;
    button = strcmp(button, "wheel") == 0 ? "middle" : button;
    for (size_t i = 0; i < ARRAY_LEN(buttons); i++) {
        if (strcmp(buttons[i], button) == 0) {
            json_object_set_new(action, "action", json_sprintf("%s_click", button));
            return;
        }
    }
    fields_refuse(f, "button", "left, right, wheel, back or forward");
}

json_t *desktop_action_read_openai(const json_t *request, struct err *e)
{
    const char *name = json_text_at(request, "type", "");
    const struct type *type = NULL;
    for (size_t i = 0; i < ARRAY_LEN(TYPES); i++)
        type = strcmp(TYPES[i].name, name) == 0 ? &TYPES[i] : type;
    if (!type) {
        err_set(e, &ERR_INVALID, "a desktop has no action of the type '%.40s'", name);
        err_remedy(e, "Use click, double_click, drag, keypress, move, screenshot, scroll, type or "
                      "wait; or name the action in `action`.");
        return NULL;
    }
    struct fields f = fields_of(request, "", type->known, e);
    fields_string(&f, "type", 64, &name);
    desktop_action_require(&f, type->required);
    AUTO_JSON json_t *action =
        json_pack("{s:s,s:o*,s:o*,s:o*}", "action", type->action, "coordinate", read_point(&f),
                  "path", read_path(&f), "keys", read_keys(&f, strcmp(name, "keypress") == 0));
    read_button(&f, action);
    if (strcmp(name, "scroll") == 0)
        json_object_set_new(
            action, "wheel",
            json_pack("[i,i]", read_notches(&f, "scroll_x"), read_notches(&f, "scroll_y")));
    if (strcmp(name, "type") == 0)
        desktop_action_read_text(&f, action);
    return fields_finish(&f) < 0 ? NULL : json_incref(action);
}
