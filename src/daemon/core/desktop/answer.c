#include "daemon/core/desktop/desktop.h"

#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MOST_WINDOWS = 100, LONGEST_NAME = 512, PASSWORD_LENGTH = 8 };

/* The box chooses among these, so it cannot pass for a stop, a policy or a lost daemon. */
static const struct {
    const char *code;
    const struct err_kind *kind;
    const char *remedy;
} REFUSALS[] = {
    {"invalid", &ERR_INVALID, "Correct the action. Keys are named like Return, F5 and ctrl+s."},
    {"not_found", &ERR_NOT_FOUND,
     "Use `list_windows` for windows. The shipped applications are firefox, mousepad and "
     "xfce4-terminal."},
    {"conflict", &ERR_CONFLICT, "Try again when that is over."},
    {"unsupported", &ERR_UNSUPPORTED, "Make the box with `--profile desktop`."},
    {"taken_over", &ERR_TAKEN_OVER, NULL},
    {"no_desktop", &ERR_NO_DESKTOP, "Try again in a moment."},
};

int desktop_answer(const struct question *q, struct err *e)
{
    if (q->state == QUESTION_WAITING)
        return 0;
    if (q->state != QUESTION_ANSWERED) {
        *e = q->failure;
        return -1;
    }
    const json_t *error = json_object_get(q->answer, "error");
    if (!error)
        return 1;
    const char *message = json_text_at(error, "message", "");
    for (size_t i = 0; i < ARRAY_LEN(REFUSALS); i++) {
        if (strcmp(REFUSALS[i].code, json_text_at(error, "code", "")) == 0) {
            err_set(e, REFUSALS[i].kind, "%.400s", message);
            return REFUSALS[i].remedy ? err_remedy(e, "%s", REFUSALS[i].remedy) : -1;
        }
    }
    err_set(e, &ERR_GUEST, "the desktop failed: %.400s", message);
    return err_remedy(e, "Take a screenshot to see what was done, and try again.");
}

static int refuse_garbled(struct err *e)
{
    err_set(e, &ERR_GUEST, "the desktop's answer is garbled");
    return err_remedy(e, "Kill its command, which `hutch ps` lists, and try again.");
}

int desktop_read_image(const json_t *answer, const char *format, struct buf *out, struct err *e)
{
    if (!text_base64_decode(out, slice_str(json_text_at(answer, "image", ""))))
        return refuse_garbled(e);
    struct slice image = buf_slice(out);
    bool is_png = strcmp(format, "png") == 0;
    return slice_skip(&image, is_png ? "\x89PNG\r\n\x1a\n" : "\xff\xd8\xff") ? 0
                                                                             : refuse_garbled(e);
}

const char *desktop_read_password(const json_t *answer, struct err *e)
{
    const char *password = json_text_at(answer, "password", "");
    size_t good = 0;
    while (isalnum((unsigned char)password[good]))
        good++;
    if (good == PASSWORD_LENGTH && !password[good])
        return password;
    refuse_garbled(e);
    return NULL;
}

static json_t *name_at(const json_t *object, const char *key)
{
    const char *text = json_text_at(object, key, "");
    return json_lossy_cut(text, LONGEST_NAME);
}

static json_t *read_windows(const json_t *told)
{
    static const char *const numbers[] = {"id", "x", "y", "width", "height"};
    json_t *windows = json_array();
    for (size_t i = 0; i < json_array_size(told) && i < MOST_WINDOWS; i++) {
        const json_t *each = json_array_get(told, i);
        json_t *window = json_pack("{s:o,s:o,s:b,s:b}", "title", name_at(each, "title"),
                                   "application", name_at(each, "application"), "focused",
                                   json_is_true(json_object_get(each, "focused")), "minimized",
                                   json_is_true(json_object_get(each, "minimized")));
        for (size_t n = 0; n < ARRAY_LEN(numbers); n++)
            json_object_set_new(window, numbers[n],
                                json_integer(json_integer_at(each, numbers[n])));
        json_array_append_new(windows, window);
    }
    return windows;
}

json_t *desktop_read_result(const json_t *action, const json_t *answer, struct err *e)
{
    const json_t *pointer = json_object_get(answer, "coordinate");
    const json_t *windows = json_object_get(answer, "windows");
    bool has_image = json_object_get(answer, "image");
    AUTO_BUF struct buf image = {.max = RESIDENT_MAX_ANSWER};
    if (has_image && desktop_read_image(answer, "png", &image, e) < 0)
        return NULL;
    return json_pack("{s:O,s:I,s:I,s:[I,I],s:o*,s:o*}", "action", json_object_get(action, "action"),
                     "width", (json_int_t)json_integer_at(answer, "width"), "height",
                     (json_int_t)json_integer_at(answer, "height"), "coordinate",
                     json_integer_value(json_array_get(pointer, 0)),
                     json_integer_value(json_array_get(pointer, 1)), "windows",
                     windows ? read_windows(windows) : NULL, "image",
                     has_image ? json_base64(buf_slice(&image)) : NULL);
}
