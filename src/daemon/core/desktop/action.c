#include "daemon/core/desktop/action.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

enum { LONGEST_TARGET = 4096 };

static const struct kind {
    const char *name, *required, *optional;
    enum { INPUT, LOOK } effect;
} KINDS[] = {
    {"screenshot", "", "", LOOK},
    {"zoom", "region", "", LOOK},
    {"cursor_position", "", "", LOOK},
    {"wait", "", "duration", LOOK},
    {"mouse_move", "coordinate", "text", INPUT},
    {"left_click", "", "coordinate text", INPUT},
    {"right_click", "", "coordinate text", INPUT},
    {"middle_click", "", "coordinate text", INPUT},
    {"back_click", "", "coordinate text", INPUT},
    {"forward_click", "", "coordinate text", INPUT},
    {"double_click", "", "coordinate text", INPUT},
    {"triple_click", "", "coordinate text", INPUT},
    {"left_mouse_down", "", "coordinate", INPUT},
    {"left_mouse_up", "", "coordinate", INPUT},
    {"left_click_drag", "coordinate", "start_coordinate text", INPUT},
    {"scroll", "scroll_direction scroll_amount", "coordinate text", INPUT},
    {"type", "text", "", INPUT},
    {"key", "text", "repeat", INPUT},
    {"hold_key", "text duration", "", INPUT},
    {"list_windows", "", "", LOOK},
    {"focus_window", "window", "", INPUT},
    {"move_window", "window", "coordinate size", INPUT},
    {"maximize_window", "window", "", INPUT},
    {"minimize_window", "window", "", INPUT},
    {"close_window", "window", "", INPUT},
    {"launch", "application", "target", INPUT},
    {"open", "target", "", INPUT},
};

static const struct kind *find_kind(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(KINDS); i++)
        if (strcmp(KINDS[i].name, name) == 0)
            return &KINDS[i];
    return NULL;
}

void desktop_action_require(struct fields *f, const char *keys)
{
    for (struct slice rest = slice_str(keys), key; rest.len;) {
        slice_split(&rest, ' ', &key);
        AUTO_FREE char *name = slice_dup(key);
        if (!fields_get(f, name))
            fields_refuse(f, name, "given");
    }
}

void desktop_action_read_text(struct fields *f, json_t *action)
{
    const json_t *given = fields_get(f, "text");
    const char *text = "";
    if (!json_is_string(given) || json_string_length(given))
        fields_string(f, "text", ACTION_MAX_TEXT, &text);
    json_object_set_new(action, "text", json_string(text));
}

/* NULL if it is absent. */
static json_t *read_pixels(struct fields *f, const char *key, size_t count, const char *shape)
{
    const json_t *given = fields_get(f, key);
    bool is_good = json_array_size(given) == count;
    for (size_t i = 0; is_good && i < count; i++) {
        const json_t *number = json_array_get(given, i);
        is_good = json_is_integer(number) && json_integer_value(number) >= 0 &&
                  json_integer_value(number) <= ACTION_MAX_COORDINATE;
    }
    AUTO_FREE char *expectation =
        mem_format("%s, in whole pixels from 0 to %d", shape, ACTION_MAX_COORDINATE);
    if (given && !is_good)
        fields_refuse(f, key, expectation);
    return json_deep_copy(given);
}

static json_t *read_wheel(struct fields *f)
{
    const char *way = NULL;
    uint64_t amount = 0;
    fields_string(f, "scroll_direction", 16, &way);
    fields_uint(f, "scroll_amount", 0, ACTION_MAX_TIMES, &amount);
    if (!way)
        return NULL;
    int right = (strcmp(way, "right") == 0) - (strcmp(way, "left") == 0);
    int down = (strcmp(way, "down") == 0) - (strcmp(way, "up") == 0);
    if (!right && !down)
        fields_refuse(f, "scroll_direction", "up, down, left or right");
    return json_pack("[i,i]", right * (int)amount, down * (int)amount);
}

static json_t *read_seconds(struct fields *f)
{
    const json_t *given = fields_get(f, "duration");
    double seconds = json_number_value(given);
    if (given && (!json_is_number(given) || seconds < 0 || seconds > ACTION_MAX_SECONDS))
        fields_refuse(f, "duration", "a number of seconds from 0 to 100");
    return json_deep_copy(given);
}

static json_t *read_count(struct fields *f, const char *key, uint64_t most)
{
    uint64_t number = 0;
    fields_uint(f, key, 1, most, &number);
    return number ? json_integer((json_int_t)number) : NULL;
}

static json_t *read_members(const struct kind *kind, struct fields *f)
{
    const char *keys = NULL, *application = NULL, *target = NULL;
    bool types = strcmp(kind->name, "type") == 0;
    if (!types)
        fields_string(f, "text", ACTION_MAX_KEYS, &keys);
    fields_string(f, "application", 255, &application);
    fields_string(f, "target", LONGEST_TARGET, &target);
    json_t *action = json_pack(
        "{s:s,s:o*,s:s*,s:o*,s:o*,s:o*,s:o*,s:o*,s:o*,s:s*,s:s*}", "action", kind->name,
        "coordinate", read_pixels(f, "coordinate", 2, "[x, y]"), "keys", keys, "wheel",
        read_wheel(f), "repeat", read_count(f, "repeat", ACTION_MAX_TIMES), "duration",
        read_seconds(f), "region", read_pixels(f, "region", 4, "[left, top, right, bottom]"),
        "window", read_count(f, "window", UINT32_MAX), "size",
        read_pixels(f, "size", 2, "[width, height]"), "application", application, "target", target);
    if (types)
        desktop_action_read_text(f, action);
    if (strcmp(kind->name, "left_click_drag") == 0) {
        json_object_set_new(action, "path",
                            json_pack("[o*,O*]", read_pixels(f, "start_coordinate", 2, "[x, y]"),
                                      json_object_get(action, "coordinate")));
        json_object_del(action, "coordinate");
    }
    return action;
}

static void refuse_kind(const char *name, struct err *e)
{
    AUTO_BUF struct buf names = {.max = sizeof e->remedy};
    for (size_t i = 0; i < ARRAY_LEN(KINDS); i++)
        buf_printf(&names, "%s%s", i ? ", " : "", KINDS[i].name);
    if (*name)
        err_set(e, &ERR_INVALID, "a desktop has no action '%.40s'", name);
    else
        err_set(e, &ERR_INVALID, "the request must name its action, in `action` or in `type`");
    err_remedy(e, "Use %s.", buf_str(&names));
}

json_t *desktop_action_read(const json_t *request, struct err *e)
{
    if (json_is_string(json_object_get(request, "type")))
        return desktop_action_read_openai(request, e);
    const char *name = json_text_at(request, "action", "");
    const struct kind *kind = find_kind(name);
    if (!kind) {
        refuse_kind(name, e);
        return NULL;
    }
    AUTO_FREE char *known = mem_format("action%s%s%s%s", *kind->required ? " " : "", kind->required,
                                       *kind->optional ? " " : "", kind->optional);
    struct fields f = fields_of(request, "", known, e);
    fields_string(&f, "action", 64, &name);
    desktop_action_require(&f, kind->required);
    AUTO_JSON json_t *action = read_members(kind, &f);
    return fields_finish(&f) < 0 ? NULL : json_incref(action);
}

bool desktop_action_is_input(const json_t *action)
{
    return find_kind(json_text_at(action, "action", ""))->effect == INPUT;
}

/* Keys can spell a password too, so only those that are known to type nothing are told. */
static bool types_nothing(struct slice chord)
{
    static const char *const commanding[] = {"ctrl", "control", "alt", "super", "cmd", "meta"};
    static const char *const silent[] = {
        "shift",  "return", "enter", "tab",     "escape",    "esc",       "backspace", "delete",
        "insert", "home",   "end",   "page_up", "page_down", "pageup",    "pagedown",  "up",
        "down",   "left",   "right", "arrowup", "arrowdown", "arrowleft", "arrowright"};
    bool all_silent = true;
    for (bool more = true; more;) {
        struct slice key;
        more = slice_split(&chord, '+', &key);
        for (size_t i = 0; i < ARRAY_LEN(commanding); i++)
            if (slice_equals_nocase(key, commanding[i]))
                return true;
        struct slice number = key;
        bool is_silent = (slice_skip(&number, "F") || slice_skip(&number, "f")) &&
                         slice_to_u64(number, &(uint64_t){0});
        for (size_t i = 0; i < ARRAY_LEN(silent); i++)
            is_silent = is_silent || slice_equals_nocase(key, silent[i]);
        all_silent = all_silent && is_silent;
    }
    return all_silent;
}

static json_t *redact_keys(const char *keys)
{
    AUTO_BUF struct buf told = {.max = 16 * (size_t)ACTION_MAX_KEYS};
    for (struct slice rest = slice_str(keys), chord; rest.len;) {
        slice_split(&rest, ' ', &chord);
        chord = types_nothing(chord) ? chord : slice_str("[hidden]");
        buf_printf(&told, "%s%.*s", told.len ? " " : "", (int)chord.len, (const char *)chord.ptr);
    }
    return json_lossy(buf_slice(&told));
}

json_t *desktop_action_redact(const json_t *action)
{
    json_t *told = json_deep_copy(action);
    const char *text = json_text_at(action, "text", NULL),
               *keys = json_text_at(action, "keys", NULL);
    json_object_del(told, "text");
    if (text)
        json_object_set_new(told, "characters",
                            json_integer((json_int_t)text_count_characters(text)));
    if (keys)
        json_object_set_new(told, "keys", redact_keys(keys));
    return told;
}
