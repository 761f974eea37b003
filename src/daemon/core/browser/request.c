/* What an action may say, and what is kept of it. */
#include "daemon/core/browser/browser.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/fields.h"

#include <string.h>

enum { LONGEST_RECORDED = 4096, MOST_ITEMS = 64 };

static const int64_t USUAL_TIMEOUT = SECONDS(30), LONGEST_TIMEOUT = SECONDS(600);

#define ELEMENT "ref selector"
#define POINT "ref selector x y"

static const struct action {
    const char *name, *members;
    const char *required;
    const char *one_of; /* at most one of these, and exactly one if `needs_one` */
    bool needs_one;
    const char *formats;
} ACTIONS[] = {
    {"goto", "url wait_until accept_dialogs", .required = "url"},
    {"back", .members = "wait_until"},
    {"forward", .members = "wait_until"},
    {"reload", .members = "wait_until"},
    {"click", POINT " button count accept_dialogs", .one_of = ELEMENT " x", .needs_one = true},
    {"hover", POINT, .one_of = ELEMENT " x", .needs_one = true},
    {"type", ELEMENT " text submit accept_dialogs", "text", .one_of = ELEMENT},
    {"press", ELEMENT " keys accept_dialogs", "keys", .one_of = ELEMENT},
    {"select", ELEMENT " values accept_dialogs", "values", ELEMENT, .needs_one = true},
    {"upload", ELEMENT " paths", "paths", ELEMENT, .needs_one = true},
    {"scroll", POINT " direction pixels", .one_of = ELEMENT " x"},
    {"read", ELEMENT " format offset limit", .one_of = ELEMENT, .formats = "text tree html"},
    {"screenshot", ELEMENT " format quality full_page", .one_of = ELEMENT " full_page",
     .formats = "png jpeg"},
    {"download", ELEMENT " url accept_dialogs", .one_of = ELEMENT " url", .needs_one = true},
    {"wait", ELEMENT " for_text gone duration", .one_of = ELEMENT " for_text duration"},
    {"evaluate", ELEMENT " script accept_dialogs", "script", .one_of = ELEMENT},
    {"resize", "width height", .required = "width height"},
    {"tabs", .members = ""},
    {"open_tab", .members = "url wait_until"},
    {"switch_tab", "tab", .required = "tab"},
    {"close_tab", .members = "tab"},
    {"close", .members = ""},
};

static const struct member {
    const char *name;
    enum { TEXT, WORD, WORDS, CHOICE, NUMBER, FLAG } kind;
    uint64_t least, most; /* of a number, or of the bytes in a string */
    const char *choices;
} MEMBERS[] = {
    {"url", WORD, .most = 8192},
    {"ref", WORD, .most = 32},
    {"selector", WORD, .most = 2048},
    {"text", TEXT, .most = 65536},
    {"keys", WORD, .most = 64},
    {"for_text", WORD, .most = 2048},
    {"script", WORD, .most = 262144},
    {"values", WORDS, .most = 2048},
    {"paths", WORDS, .most = 4095},
    {"wait_until", CHOICE, .choices = "load domcontentloaded networkidle commit"},
    {"button", CHOICE, .choices = "left right middle"},
    {"direction", CHOICE, .choices = "up down left right"},
    {"format", .kind = CHOICE},
    {"x", NUMBER, .most = 4096},
    {"y", NUMBER, .most = 4096},
    {"count", NUMBER, 1, .most = 3},
    {"pixels", NUMBER, 1, .most = 1000000},
    {"offset", NUMBER, .most = INT32_MAX},
    {"limit", NUMBER, 1, .most = 1000000},
    {"quality", NUMBER, 1, .most = 100},
    {"width", NUMBER, 100, .most = 4096},
    {"height", NUMBER, 100, .most = 4096},
    {"tab", NUMBER, 1, .most = INT32_MAX},
    {"submit", .kind = FLAG},
    {"full_page", .kind = FLAG},
    {"gone", .kind = FLAG},
    {"accept_dialogs", .kind = FLAG},
};

static void refuse_listing(struct fields *f, const char *key, const char *lead, const char *words)
{
    AUTO_BUF struct buf expectation = {.max = 400};
    buf_printf(&expectation, "%s", lead);
    struct slice rest = slice_str(words), word;
    for (const char *comma = ""; rest.len; comma = ",") {
        slice_split(&rest, ' ', &word);
        buf_printf(&expectation, "%s %.*s", comma, (int)word.len, (const char *)word.ptr);
    }
    fields_refuse(f, key, buf_str(&expectation));
}

static bool is_text_within(const json_t *value, uint64_t most)
{
    return json_plain_text(value) && json_string_length(value) <= most;
}

static void check_member(struct fields *f, const struct member *m, const struct action *action)
{
    const json_t *value = fields_get(f, m->name);
    const char *word = NULL, *choices = m->choices ? m->choices : action->formats;
    AUTO_FREE char *limit = mem_format("text of at most %zu bytes, with no NUL", (size_t)m->most);
    if (!value)
        return;
    switch (m->kind) {
    case TEXT:
        if (!is_text_within(value, m->most))
            fields_refuse(f, m->name, limit);
        break;
    case WORD:
        fields_string(f, m->name, m->most, &word);
        break;
    case WORDS:
        value = fields_array(f, m->name, MOST_ITEMS);
        for (size_t i = 0; i < json_array_size(value); i++)
            if (!is_text_within(json_array_get(value, i), m->most))
                fields_refuse(f, m->name, limit);
        break;
    case CHOICE:
        if (!is_text_within(value, 32) ||
            !text_list_has(slice_str(choices), ' ', json_string_value(value)))
            refuse_listing(f, m->name, "one of", choices);
        break;
    case NUMBER:
        fields_uint(f, m->name, m->least, m->most, &(uint64_t){0});
        break;
    case FLAG:
        fields_bool(f, m->name, &(bool){0});
        break;
    }
}

static size_t count_given(const json_t *order, const char *names, bool given)
{
    size_t count = 0;
    for (struct slice rest = slice_str(names ? names : ""), name; rest.len;) {
        slice_split(&rest, ' ', &name);
        count += (json_object_getn(order, (const char *)name.ptr, name.len) != NULL) == given;
    }
    return count;
}

/* Any other scheme would reach the box's files, or the browser's own settings. */
static bool is_web_address(const char *url)
{
    return strncasecmp(url, "http://", strlen("http://")) == 0 ||
           strncasecmp(url, "https://", strlen("https://")) == 0;
}

static void check_whole(struct fields *f, const struct action *action)
{
    const json_t *order = f->object;
    size_t chosen = count_given(order, action->one_of, true);
    const char *url = json_text_at(order, "url", NULL), *ref = json_text_at(order, "ref", "");
    if (count_given(order, action->required, false))
        refuse_listing(f, action->name, "given", action->required);
    if (chosen > 1 || (action->needs_one && !chosen))
        refuse_listing(f, action->name, action->needs_one ? "given one of" : "given at most one of",
                       action->one_of);
    if (count_given(order, "x y", true) == 1)
        fields_refuse(f, "x and y", "given together");
    if (url && !is_web_address(url) &&
        (strcmp(url, "about:blank") != 0 || strcmp(action->name, "download") == 0))
        fields_refuse(f, "url", "one that starts with http:// or https://");
    if (ref[strspn(ref, "abcdefghijklmnopqrstuvwxyz0123456789")])
        fields_refuse(f, "ref", "one from the page's tree, such as e12");
}

static const struct action *find_action(const json_t *request, struct err *e)
{
    AUTO_BUF struct buf names = {.max = 300};
    const json_t *name = json_object_get(request, "action");
    for (size_t i = 0; i < ARRAY_LEN(ACTIONS); i++) {
        if (is_text_within(name, 32) && strcmp(json_string_value(name), ACTIONS[i].name) == 0)
            return &ACTIONS[i];
        buf_printf(&names, "%s%s", i ? " " : "", ACTIONS[i].name);
    }
    refuse_listing(&(struct fields){.prefix = "", .e = e}, "action", "one of", buf_str(&names));
    return NULL;
}

/* A flag that is false says no more than one that is null. */
static json_t *without_nulls(const json_t *request)
{
    json_t *kept = json_object(), *value;
    const char *key;
    json_object_foreach ((json_t *)request, key, value) {
        bool is_flag = false,
             is_known = strcmp(key, "timeout") == 0 || strcmp(key, "duration") == 0;
        for (size_t i = 0; i < ARRAY_LEN(MEMBERS); i++) {
            is_known = is_known || strcmp(key, MEMBERS[i].name) == 0;
            is_flag = is_flag || (strcmp(key, MEMBERS[i].name) == 0 && MEMBERS[i].kind == FLAG);
        }
        if (!(is_known && json_is_null(value)) && !(is_flag && json_is_false(value)))
            json_object_set(kept, key, value);
    }
    return kept;
}

json_t *browser_read_order(const json_t *request, struct err *e)
{
    const struct action *action = find_action(request, e);
    if (!action)
        return NULL;
    AUTO_JSON json_t *order = without_nulls(request);
    AUTO_FREE char *known =
        mem_format("action timeout%s%s", *action->members ? " " : "", action->members);
    struct fields f = fields_of(order, "", known, e);
    for (size_t i = 0; i < ARRAY_LEN(MEMBERS); i++)
        check_member(&f, &MEMBERS[i], action);
    check_whole(&f, action);
    int64_t duration = 0;
    fields_duration(&f, "duration", &duration);
    int64_t timeout = USUAL_TIMEOUT + duration;
    fields_duration(&f, "timeout", &timeout);
    if (duration > LONGEST_TIMEOUT ||
        (json_object_get(order, "timeout") && timeout > LONGEST_TIMEOUT))
        fields_refuse(&f, duration > LONGEST_TIMEOUT ? "duration" : "timeout", "at most 10m");
    json_object_del(order, "timeout");
    json_object_set_new(order, "timeout_ms", json_integer(timeout));
    if (json_object_del(order, "duration") == 0)
        json_object_set_new(order, "duration_ms", json_integer(duration));
    return fields_finish(&f) < 0 ? NULL : json_incref(order);
}

/* A password can be pressed a key at a time. */
static bool writes_a_character(const char *keys)
{
    struct slice key = slice_str(keys);
    slice_skip(&key, "Shift+");
    return text_count_characters((const char *)key.ptr) == 1 || slice_skip(&key, "Key") ||
           slice_skip(&key, "Digit");
}

json_t *browser_order_as_arguments(const json_t *request)
{
    json_t *arguments = without_nulls(request);
    const char *text = json_text_at(request, "text", NULL);
    if (text) {
        size_t count = text_count_characters(text);
        AUTO_FREE char *stars = memset(mem_zalloc(count + 1), '*', count);
        json_object_set_new(arguments, "text", json_string(stars));
    }
    return arguments;
}

json_t *browser_plain_url(const char *url)
{
    AUTO_FREE char *kept = slice_dup(slice_of(url, min_u64(strcspn(url, "?#"), LONGEST_RECORDED)));
    if (is_web_address(kept)) {
        char *authority = strstr(kept, "//") + 2;
        const char *at = memrchr(authority, '@', strcspn(authority, "/"));
        if (at)
            memmove(authority, at + 1, strlen(at + 1) + 1);
    }
    return json_lossy(slice_str(kept));
}

json_t *browser_order_as_event(const json_t *order)
{
    json_t *event = json_copy((json_t *)order);
    const char *url = json_text_at(order, "url", NULL), *text = json_text_at(order, "text", NULL);
    const char *script = json_text_at(order, "script", NULL);
    if (url)
        json_object_set_new(event, "url", browser_plain_url(url));
    if (text)
        json_object_set_new(event, "characters",
                            json_integer((json_int_t)text_count_characters(text)));
    if (writes_a_character(json_text_at(order, "keys", "")))
        json_object_set_new(event, "keys", json_string("*"));
    if (script)
        json_object_set_new(event, "script", json_lossy_cut(script, LONGEST_RECORDED));
    json_object_del(event, "text");
    json_object_del(event, "timeout_ms");
    return event;
}
