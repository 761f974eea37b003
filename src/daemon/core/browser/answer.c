#include "daemon/core/browser/browser.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

enum { LONGEST_URL = 8192, LONGEST_NOTE = 8000, MOST_ITEMS = 32, LONGEST_TEXT = 4000000 };

static const struct {
    const char *code, *remedy;
} FAILURES[] = {
    {"failed", "Read the page to see how it stands, and try another way."},
    {"timeout", "Read the page to see how it stands, or give a longer `timeout`."},
    {"navigation_failed", "Check the address, and whether the box may reach it."},
    {"no_such_element", "Read the page as a tree again: references go with the page."},
    {"no_such_tab", "List the tabs."},
    {"too_large", "Ask for less at once."},
    {"crashed", "Go to the page again. If the box was short of memory, raise --memory."},
};

/* Each of these gives JSON's null for a member of any other kind. */
static json_t *text_of(const json_t *object, const char *key, size_t most)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_string(value))
        return json_null();
    return json_lossy(slice_of(json_string_value(value), min_u64(json_string_length(value), most)));
}

static json_t *number_of(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_incref(value) : json_null();
}

static bool flag_of(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static json_t *read_tab(const json_t *tab)
{
    return json_pack("{s:o,s:o,s:o,s:b}", "id", number_of(tab, "id"), "url",
                     text_of(tab, "url", LONGEST_URL), "title", text_of(tab, "title", LONGEST_NOTE),
                     "current", flag_of(tab, "current"));
}

static json_t *read_download(const json_t *download)
{
    return json_pack("{s:o,s:o,s:o,s:o}", "url", text_of(download, "url", LONGEST_URL), "path",
                     text_of(download, "path", LONGEST_NOTE), "size", number_of(download, "size"),
                     "failure", text_of(download, "failure", LONGEST_NOTE));
}

static json_t *read_dialog(const json_t *dialog)
{
    return json_pack("{s:o,s:o,s:b}", "type", text_of(dialog, "type", 32), "message",
                     text_of(dialog, "message", LONGEST_NOTE), "accepted",
                     flag_of(dialog, "accepted"));
}

static json_t *list_of(const json_t *answer, const char *key, json_t *(*read)(const json_t *))
{
    const json_t *given = json_object_get(answer, key);
    json_t *items = json_array();
    for (size_t i = 0; i < min_u64(json_array_size(given), MOST_ITEMS); i++)
        json_array_append_new(items, read(json_array_get(given, i)));
    return items;
}

json_t *browser_read_tabs(const json_t *answer)
{
    return list_of(answer, "tabs", read_tab);
}

/* The remedy is ours, since people and models act on it. */
static json_t *read_failure(const json_t *error)
{
    size_t kind = 0;
    for (size_t i = 0; i < ARRAY_LEN(FAILURES); i++)
        kind = strcmp(json_text_at(error, "code", ""), FAILURES[i].code) == 0 ? i : kind;
    const char *message = json_text_at(error, "message", "it failed");
    return json_pack("{s:s,s:o,s:s}", "code", FAILURES[kind].code, "message",
                     json_lossy_cut(message, LONGEST_NOTE), "remedy", FAILURES[kind].remedy);
}

const char *browser_read_image(const json_t *order, const json_t *answer, struct buf *out)
{
    bool is_png = strcmp(json_text_at(order, "format", "png"), "png") == 0;
    out->max = RESIDENT_MAX_ANSWER;
    if (!text_base64_decode(out, slice_str(json_text_at(answer, "image", ""))) ||
        !slice_skip(&(struct slice){out->data, out->len},
                    is_png ? "\x89PNG\r\n\x1a\n" : "\xff\xd8\xff"))
        return NULL;
    return is_png ? "image/png" : "image/jpeg";
}

json_t *browser_read_result(const json_t *order, const json_t *answer)
{
    const json_t *error = json_object_get(answer, "error");
    AUTO_BUF struct buf image = {0};
    const char *media_type = browser_read_image(order, answer, &image);
    json_t *result =
        json_pack("{s:O,s:o?,s:o,s:o,s:o,s:b,s:o,s:o}", "action", json_object_get(order, "action"),
                  "error", error ? read_failure(error) : NULL, "tab", number_of(answer, "tab"),
                  "url", text_of(answer, "url", LONGEST_URL), "title",
                  text_of(answer, "title", LONGEST_NOTE), "started", flag_of(answer, "started"),
                  "downloads", list_of(answer, "downloads", read_download), "dialogs",
                  list_of(answer, "dialogs", read_dialog));
    if (json_object_get(answer, "status"))
        json_object_set_new(result, "status", number_of(answer, "status"));
    if (json_object_get(answer, "text")) {
        json_object_set_new(result, "text", text_of(answer, "text", LONGEST_TEXT));
        json_object_set_new(result, "next_offset", number_of(answer, "next_offset"));
    }
    if (json_object_get(answer, "tabs"))
        json_object_set_new(result, "tabs", browser_read_tabs(answer));
    if (media_type)
        json_object_set_new(result, "image",
                            json_pack("{s:s,s:O}", "media_type", media_type, "base64",
                                      json_object_get(answer, "image")));
    json_object_set(result, "value", json_object_get(answer, "value"));
    return result;
}
