/* The tool that works a box's desktop, in the shape of Anthropic's `computer`. */
#include "daemon/api/mcp/tools.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/desktop/desktop.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_WINDOW_TEXT = 16 * 1024 };

/* A title is the box's text, and as JSON cannot pass for another line. */
static void show_windows(struct use *use, const json_t *windows)
{
    AUTO_BUF struct buf lines = {.max = MIB(1)};
    for (size_t i = 0; i < json_array_size(windows); i++) {
        json_write(&lines, json_array_get(windows, i));
        buf_printf(&lines, "\n");
    }
    answer_say(&use->answer, lines.len ? "[Windows, the topmost first:]" : "[no windows]");
    answer_quote(&use->answer, buf_slice(&lines), MOST_WINDOW_TEXT, 0);
}

static int show_result(struct use *use, struct err *e)
{
    (void)e;
    const json_t *pointer = json_object_get(use->reply, "coordinate");
    const json_t *windows = json_object_get(use->reply, "windows");
    answer_say(&use->answer,
               "[The screen is %" PRId64 " by %" PRId64 ", and the pointer is at [%lld, %lld].]",
               json_integer_at(use->reply, "width"), json_integer_at(use->reply, "height"),
               json_integer_value(json_array_get(pointer, 0)),
               json_integer_value(json_array_get(pointer, 1)));
    if (windows)
        show_windows(use, windows);
    AUTO_BUF struct buf image = {.max = RESIDENT_MAX_ANSWER};
    text_base64_decode(&image, slice_str(json_text_at(use->reply, "image", "")));
    if (image.len && !answer_show(&use->answer, buf_slice(&image)))
        answer_say(&use->answer, "[The screenshot is over 3 MiB, and is left out.]");
    return 0;
}

static int begin(struct use *use, struct err *e)
{
    (void)e;
    json_t *action = json_copy(use->arguments);
    json_object_del(action, "box");
    const char *kind = use_word(use, "action");
    bool is_plain = strcmp(kind, "list_windows") == 0 || strcmp(kind, "cursor_position") == 0;
    return use_call(use,
                    (struct call_request){"POST", BOX_PATH "/desktop/actions", .body = action,
                                          .query = json_pack("{s:b}", "screenshot", !is_plain)},
                    show_result);
}

static bool has_display(const struct box *box)
{
    const json_t *env = json_object_get(json_object_get(box->image, "config"), "Env");
    for (size_t i = 0; i < json_array_size(env); i++) {
        const char *variable = json_string_value(json_array_get(env, i));
        if (variable && text_starts_with(variable, "DISPLAY="))
            return true;
    }
    return desktop_runs(box);
}

const struct tool TOOL_COMPUTER = {
    "computer",
    "Use the desktop",
    "Use the mouse, keyboard and windows of the box's graphical desktop. Most actions answer with "
    "a screenshot, whose pixels are the coordinates. `launch` starts firefox, mousepad or "
    "xfce4-terminal. If a person has taken over, wait until they hand the desktop back.",
    (const struct argument[]){
        {"action", ARG_WORD, "What to do.", true, .most = 32,
         .choices = (const char *const[]){"screenshot",
                                          "zoom",
                                          "cursor_position",
                                          "wait",
                                          "mouse_move",
                                          "left_click",
                                          "right_click",
                                          "middle_click",
                                          "double_click",
                                          "triple_click",
                                          "left_mouse_down",
                                          "left_mouse_up",
                                          "left_click_drag",
                                          "scroll",
                                          "type",
                                          "key",
                                          "hold_key",
                                          "list_windows",
                                          "focus_window",
                                          "move_window",
                                          "maximize_window",
                                          "minimize_window",
                                          "close_window",
                                          "launch",
                                          "open",
                                          NULL}},
        {"coordinate", ARG_PIXELS, "[x, y] for the mouse, a drag's end, or move_window.",
         .most = 2},
        {"start_coordinate", ARG_PIXELS, "[x, y] where a drag begins.", .most = 2},
        {"text", ARG_WORD,
         "For type, the text. For key and hold_key, keys such as Return or ctrl+s. With the mouse, "
         "keys to hold.",
         .most = ACTION_MAX_TEXT},
        {"scroll_direction", ARG_WORD, "For scroll.", .most = 8,
         .choices = (const char *const[]){"up", "down", "left", "right", NULL}},
        {"scroll_amount", ARG_NUMBER, "Notches of the wheel.", .most = ACTION_MAX_TIMES},
        {"repeat", ARG_NUMBER, "How often key presses.", .most = ACTION_MAX_TIMES},
        {"duration", ARG_NUMBER, "Seconds, for wait and hold_key.", .most = ACTION_MAX_SECONDS},
        {"region", ARG_PIXELS, "[left, top, right, bottom] for zoom.", .most = 4},
        {"window", ARG_NUMBER, "An id from list_windows.", .most = UINT32_MAX},
        {"size", ARG_PIXELS, "[width, height] for move_window.", .most = 2},
        {"application", ARG_WORD, "For launch.", .most = 255},
        {"target", ARG_WORD, "A file or URL, for open and launch.", .most = PATH_MAX},
        BOX_ARGUMENT,
        {0},
    },
    .effect = RUNS,
    .begin = begin,
    .suits = has_display,
};
