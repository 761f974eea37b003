#include "cli/approvals/prompt.h"

#include "base/random.h"
#include "base/text.h"
#include "cli/approvals/requests.h"
#include "cli/approvals/screen.h"
#include "cli/fields.h"
#include "cli/terminal.h"

#include <stdio.h>
#include <string.h>

/* Ctrl-]: plain, in kitty's keyboard protocol (also with Num Lock), and in xterm's. */
static const char *const KEY_SPELLINGS[] = {"\035", "\033[93;5u", "\033[93;133u", "\033[27;5;93~"};

struct prompt {
    struct conn *conn;
    const struct feed *feed;
    const char *id;
    struct screen screen;
};

static bool still_waits(void *context)
{
    const struct prompt *p = context;
    AUTO_JSON json_t *now = p->feed->stop ? NULL : request_fetch(p->conn, p->id, &(struct err){0});
    return field_is(now, "state", "waiting");
}

static void send_answer(const struct prompt *p, bool approves, bool for_session)
{
    struct err e;
    AUTO_JSON json_t *answered = request_answer(p->conn, p->id, approves, for_session, &e);
    AUTO_BUF struct buf text = {.max = KIB(8)};
    buf_printf(&text, "hutch: ");
    text_escape(&text, slice_str(!answered ? e.cause : approves ? "approved" : "rejected"));
    buf_printf(&text, "\n\n");
    screen_say(buf_str(&text));
}

/* Returns whether it got an answer. */
static bool ask(struct prompt *p, const json_t *request)
{
    p->id = field_text(request, "id");
    AUTO_BUF struct buf text = {.max = REQUEST_TEXT_MAX};
    buf_printf(&text, "hutch: request ");
    request_put_text(&text, request);
    if (!screen_page(&p->screen, buf_slice(&text)))
        return false;
    uint32_t chance;
    random_bytes(&chance, sizeof chance);
    AUTO_FREE char *once = mem_format("%u", 1000 + chance % 9000);
    AUTO_FREE char *lasting = mem_format("%ss", once);
    bool can_last = !field_is(request, "kind", "rule") && !field_is(request, "kind", "budget");
    AUTO_FREE char *question =
        mem_format("Type %s to approve it, %s%sn to reject it,\nor nothing to leave it: ", once,
                   can_last ? lasting : "", can_last ? " to approve it for the session, " : "");
    terminal_drop_typing();
    screen_say(question);
    struct typed_line line;
    if (!screen_read_line(&p->screen, &line))
        return false;
    bool for_session = can_last && strcmp(line.text, lasting) == 0;
    bool approves = for_session || strcmp(line.text, once) == 0;
    if (!approves && strcmp(line.text, "n") != 0)
        return false;
    send_answer(p, approves, for_session);
    return true;
}

/* A full-screen program paints itself again when its size changes. */
static void have_box_repaint(const struct prompt *p)
{
    for (int fewer = 1; p->feed->raw && fewer >= 0; fewer--) {
        AUTO_JSON json_t *size = terminal_size();
        json_object_set_new(size, "cols", json_integer(json_integer_at(size, "cols") - fewer));
        api_process_do(p->conn, API_POST, &p->feed->process, "/resize", size, &(struct err){0});
    }
}

static void review(struct conn *conn, const struct feed *feed, const json_t *waiting)
{
    if (!terminal_borrow())
        return;
    AUTO_JSON json_t *size = terminal_size();
    struct prompt p = {.conn = conn, .feed = feed};
    p.screen = (struct screen){.raw = feed->raw,
                               .rows = (size_t)json_integer_at(size, "rows"),
                               .columns = (size_t)json_integer_at(size, "cols"),
                               .is_still_wanted = still_waits,
                               .context = &p};
    for (size_t i = 0; i < json_array_size(waiting); i++) {
        const json_t *request = json_array_get(waiting, i);
        p.id = field_text(request, "id");
        if (still_waits(&p) && !ask(&p, request)) {
            screen_say(still_waits(&p) ? "hutch: it still waits\n" : "hutch: it no longer waits\n");
            break;
        }
    }
    terminal_give_back();
    have_box_repaint(&p);
}

void prompt_take_key(struct conn *conn, const struct feed *feed, struct buf *typed)
{
    uint8_t *key = NULL;
    size_t len = 0;
    for (size_t i = 0; typed->len && !key && i < ARRAY_LEN(KEY_SPELLINGS); i++) {
        len = strlen(KEY_SPELLINGS[i]);
        key = memmem(typed->data, typed->len, KEY_SPELLINGS[i], len);
    }
    AUTO_JSON json_t *waiting =
        key ? requests_list(conn, feed->process.box, false, &(struct err){0}) : NULL;
    if (!key || json_array_size(waiting) == 0)
        return;
    size_t rest = typed->len - (size_t)(key - typed->data);
    len += !feed->raw && rest > len && key[len] == '\n';
    memmove(key, key + len, rest - len);
    typed->len -= len;
    review(conn, feed, waiting);
}
