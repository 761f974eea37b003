/* The routes of a box's desktop. */
#include "daemon/api/native/native.h"

#include "base/clock.h"
#include "daemon/api/native/vetting.h"
#include "daemon/api/native/waiting.h"
#include "daemon/api/preview/preview.h"
#include "daemon/core/access/tokens.h"
#include "daemon/core/desktop/desktop.h"
#include "daemon/core/events.h"
#include "daemon/core/stops/stops.h"
#include "policy/tools/rules.h"

#include <string.h>

/* Takes the question, which may be NULL. */
static int await(struct exchange *x, struct question *question)
{
    question_release(x->work);
    x->work = question;
    x->release_work = question_release;
    return question ? 0 : -1;
}

static const json_t *answer_of(const struct exchange *x)
{
    return ((const struct question *)x->work)->answer;
}

static int show_desktop(struct exchange *x, struct err *e)
{
    if (box_check_alive(x->box, e) < 0)
        return -1;
    return exchange_reply(x, 200,
                          json_pack("{s:b,s:b}", "running", desktop_runs(x->box), "taken_over",
                                    x->box->desktop_holder != HOLDER_NONE));
}

static int vet_action(struct exchange *x, bool with_screenshot, struct err *e)
{
    AUTO_JSON json_t *screenshot = json_pack("{s:s}", "action", "screenshot");
    /* Nobody is asked to approve what would be refused. */
    if (desktop_check_action(x->box, x->items, e) < 0)
        return -1;
    json_t *arguments = desktop_action_redact(x->items);
    if (json_object_get(x->items, "text"))
        json_object_set_new(arguments, "text", json_string("[hidden]"));
    int vetted = api_vet_action(x, TOOL_DESKTOP, arguments, e);
    if (vetted > 0 && with_screenshot &&
        tools_check_call(x->box->door.grants.policy, TOOL_DESKTOP, screenshot, e) < 0)
        return -1;
    return vetted;
}

/* x->items is the action, and x->position when it began. */
static int act(struct exchange *x, struct err *e)
{
    bool with_screenshot = false;
    if (!x->items)
        x->items = desktop_action_read(x->json, e);
    if (!x->items || exchange_flag(x, "screenshot", &with_screenshot, e) < 0)
        return -1;
    int outcome = x->begun ? 1 : vet_action(x, with_screenshot, e);
    if (outcome <= 0)
        return outcome;
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_begins(x)) {
        x->position = clock_steady_ms();
        bell_listen(&stops_changed, &x->listener, &x->peer->task);
        if (await(x, desktop_act(x->box, x->items, with_screenshot, &x->peer->task, e)) < 0)
            return -1;
    }
    outcome = api_check_action_stops(x->box, TOOL_DESKTOP, e) < 0 ? -1 : desktop_answer(x->work, e);
    if (outcome == 0)
        return HANDLER_WAIT;
    json_t *result = outcome > 0 ? desktop_read_result(x->items, answer_of(x), e) : NULL;
    events_add(x->box, "desktop.ended", SOURCE_GUEST,
               json_pack("{s:O,s:s,s:I}", "action", json_object_get(x->items, "action"), "outcome",
                         result ? "done" : e->kind->code, "duration_ms",
                         (json_int_t)(clock_steady_ms() - x->position)));
    return result ? exchange_reply(x, 200, result) : -1;
}

static int show_screen(struct exchange *x, struct err *e)
{
    const char *format = exchange_parameter(x, "format");
    format = format ? format : "png";
    bool is_png = strcmp(format, "png") == 0;
    if (!is_png && strcmp(format, "jpeg") != 0)
        return err_set(e, &ERR_INVALID, "format must be png or jpeg");
    if (exchange_begins(x) && (api_vet_look(x, TOOL_DESKTOP, "screenshot", e) < 0 ||
                               await(x, desktop_look(x->box, format, &x->peer->task, e)) < 0))
        return -1;
    AUTO_BUF struct buf image = {.max = RESIDENT_MAX_ANSWER};
    int outcome = desktop_answer(x->work, e);
    if (outcome < 0 && e->kind == &ERR_CRASHED)
        return err_set(e, &ERR_NO_DESKTOP, "%s", e->cause);
    if (outcome <= 0 || desktop_read_image(answer_of(x), format, &image, e) < 0)
        return outcome ? -1 : HANDLER_WAIT;
    exchange_add_header(x, "Cache-Control", "no-store");
    return exchange_reply_bytes(x, 200, is_png ? "image/png" : "image/jpeg", buf_slice(&image));
}

/* The URL but for its password. A browser keeps the fragment to itself, and so out of logs. */
static json_t *address_view(const struct exchange *x, bool with_control, struct err *e)
{
    uint16_t port = with_control ? DESKTOP_CONTROL_PORT : DESKTOP_WATCH_PORT;
    struct host_text domain;
    struct token token;
    bool is_secure = false;
    if (preview_domain(x, &domain, &is_secure, e) < 0 ||
        exchange_make_token(x, preview_purpose_of(port).text, &token, e) < 0)
        return NULL;
    return json_sprintf("%s://%u-%s.%s/vnc.html?" PREVIEW_TOKEN
                        "=%s#autoconnect=1&resize=scale&view_only=%d&password=",
                        is_secure ? "https" : "http", port, x->box->id, domain.text, token.text,
                        !with_control);
}

static int begin_view(struct exchange *x, bool with_control, struct err *e)
{
    if (box_check_running(x->box, e) < 0 ||
        (with_control && desktop_check_control(x->box, &x->caller, e) < 0))
        return -1;
    x->items = address_view(x, with_control, e);
    if (!x->items)
        return -1;
    if (with_control)
        desktop_take_over(x->box, &x->caller);
    return await(x, desktop_open_view(x->box, with_control, &x->peer->task, e));
}

/* x->items is the URL so far, and x->position counts the tries after the first. */
static int open_view(struct exchange *x, struct err *e)
{
    bool with_control = false;
    struct fields f = fields_of(x->json, "", "control", e);
    fields_bool(&f, "control", &with_control);
    if (fields_finish(&f) < 0)
        return -1;
    json_t *arguments = json_pack("{s:s}", "action", with_control ? "take_over" : "view");
    int outcome = api_vet_action(x, TOOL_DESKTOP, arguments, e);
    if (outcome <= 0)
        return outcome;
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_begins(x) && begin_view(x, with_control, e) < 0)
        return -1;
    outcome = desktop_answer(x->work, e);
    /* Whoever looks will see that the desktop is a new one. */
    if (outcome < 0 && e->kind == &ERR_CRASHED && !x->position++)
        outcome = await(x, desktop_open_view(x->box, with_control, &x->peer->task, e));
    /* A box that can have no view cannot be taken over. After any other failure it stays so. */
    if (outcome < 0 && with_control && e->kind == &ERR_UNSUPPORTED)
        desktop_hand_back(x->box, &x->caller);
    if (outcome > 0 && with_control && x->box->desktop_holder == HOLDER_NONE)
        return err_set(e, &ERR_CONFLICT, "the desktop was handed back while its view opened");
    const char *password = outcome > 0 ? desktop_read_password(answer_of(x), e) : NULL;
    if (!password)
        return outcome ? -1 : HANDLER_WAIT;
    events_add(x->box, "desktop.viewed", SOURCE_HOST, json_pack("{s:b}", "control", with_control));
    return exchange_reply(x, 200,
                          json_pack("{s:s+,s:b}", "url", json_string_value(x->items), password,
                                    "control", with_control));
}

static int hand_back(struct exchange *x, struct err *e)
{
    if (box_check_alive(x->box, e) < 0 || desktop_check_control(x->box, &x->caller, e) < 0)
        return -1;
    if (exchange_begins(x) && desktop_runs(x->box) &&
        await(x, desktop_close_control(x->box, &x->peer->task, e)) < 0)
        return -1;
    int outcome = x->work ? desktop_answer(x->work, e) : 1;
    if (outcome == 0 || (outcome < 0 && e->kind != &ERR_CRASHED)) /* a crash closes it too */
        return outcome;
    desktop_hand_back(x->box, &x->caller);
    return exchange_reply(x, 204, NULL);
}

#define DESKTOP "/v1/boxes/{id}/desktop"

const struct route DESKTOP_ROUTES[] = {
    {"GET", DESKTOP, show_desktop, .for_keys = true},
    {"POST", DESKTOP "/actions", act, "screenshot", .body = BODY_JSON, .for_keys = true},
    {"GET", DESKTOP "/screenshot", show_screen, "format", .for_keys = true},
    {"POST", DESKTOP "/view", open_view, .body = BODY_JSON, .for_keys = true},
    {"DELETE", DESKTOP "/control", hand_back, .for_keys = true},
    {0},
};
