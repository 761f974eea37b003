/* The routes of a box's browser. */
#include "daemon/api/native/native.h"

#include "daemon/api/native/vetting.h"
#include "daemon/api/native/waiting.h"
#include "daemon/core/browser/browser.h"
#include "daemon/core/stops/stops.h"
#include "policy/tools/rules.h"

static int act(struct exchange *x, struct err *e)
{
    if (!x->items && !(x->items = browser_read_order(x->json, e)))
        return -1;
    int vetted =
        x->begun ? 1 : api_vet_action(x, TOOL_BROWSER, browser_order_as_arguments(x->json), e);
    if (vetted <= 0)
        return vetted;
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_begins(x)) {
        x->work = browser_act(x->box, x->items, &x->peer->task, e);
        x->release_work = browser_action_release;
        bell_listen(&stops_changed, &x->listener, &x->peer->task);
    } else if (api_check_action_stops(x->box, TOOL_BROWSER, e) < 0) {
        return -1;
    }
    json_t *result = NULL;
    int outcome = x->work ? browser_action_outcome(x->work, &result, e) : -1;
    return outcome <= 0 ? outcome : exchange_reply(x, 200, result);
}

/* A step: 1 with what the browser said, which is NULL if none runs. x->items is the order. */
static int look(struct exchange *x, const json_t **answer, struct err *e)
{
    if (exchange_begins(x)) {
        if (api_vet_look(x, TOOL_BROWSER, json_text_at(x->items, "action", ""), e) < 0 ||
            box_check_alive(x->box, e) < 0)
            return -1;
        if (!browser_runs(x->box))
            return 1;
        x->work = browser_look(x->box, x->items, &x->peer->task, e);
        x->release_work = question_release;
    }
    const struct question *q = x->work;
    if (!q || q->state == QUESTION_WAITING)
        return q ? 0 : -1;
    *answer = q->answer;
    *e = q->failure;
    return q->state == QUESTION_FAILED ? -1 : 1;
}

static int show(struct exchange *x, struct err *e)
{
    x->items = x->items ? x->items : json_pack("{s:s}", "action", "tabs");
    const json_t *answer = NULL;
    int outcome = look(x, &answer, e);
    return outcome <= 0 ? outcome
                        : exchange_reply(x, 200,
                                         json_pack("{s:b,s:o}", "running", answer != NULL, "tabs",
                                                   browser_read_tabs(answer)));
}

static int read_screenshot_order(struct exchange *x, struct err *e)
{
    const char *format = exchange_parameter(x, "format");
    uint64_t quality = 80;
    if (exchange_number(x, "quality", 1, 100, &quality, e) < 0)
        return -1;
    AUTO_JSON json_t *request =
        json_pack("{s:s,s:o,s:I}", "action", "screenshot", "format",
                  json_lossy(slice_str(format ? format : "png")), "quality", (json_int_t)quality);
    x->items = browser_read_order(request, e);
    return x->items ? 0 : -1;
}

static int screenshot(struct exchange *x, struct err *e)
{
    const json_t *answer = NULL;
    int outcome = !x->items && read_screenshot_order(x, e) < 0 ? -1 : look(x, &answer, e);
    if (outcome <= 0)
        return outcome;
    if (!answer)
        return err_set(e, &ERR_NO_BROWSER, "no browser runs in box %s", x->box->id);
    AUTO_BUF struct buf image = {0};
    const char *media_type = browser_read_image(x->items, answer, &image);
    if (!media_type) {
        err_set(e, &ERR_CONFLICT, "the browser has nothing to show just now");
        return err_remedy(e, "Try again, or see what an action says.");
    }
    exchange_add_header(x, "X-Content-Type-Options", "nosniff");
    exchange_add_header(x, "Cache-Control", "no-store");
    return exchange_reply_bytes(x, 200, media_type, buf_slice(&image));
}

#define BROWSER "/v1/boxes/{id}/browser"

const struct route BROWSER_ROUTES[] = {
    {"GET", BROWSER, show, .for_keys = true},
    {"GET", BROWSER "/screenshot", screenshot, "format quality", .for_keys = true},
    {"POST", BROWSER "/actions", act, .body = BODY_JSON, .for_keys = true},
    {0},
};
