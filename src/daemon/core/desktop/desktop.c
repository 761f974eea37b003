#include "daemon/core/desktop/desktop.h"

#include "base/clock.h"
#include "daemon/core/events.h"
#include "daemon/core/memory/intake.h"

static const char SCREEN[] = {
#include "daemon/core/desktop/desktop_screen.py.inc"
    0};
static const char INPUT[] = {
#include "daemon/core/desktop/desktop_input.py.inc"
    0};
static const char WINDOWS[] = {
#include "daemon/core/desktop/desktop_windows.py.inc"
    0};
static const char MAIN[] = {
#include "daemon/core/desktop/desktop.py.inc"
    0};

static const struct resident_program DESKTOP = {
    "desktop",
    "Make the box with `--profile desktop`, or from an image that is built on `desktop`.",
    (const struct resident_module[]){{"desktop_screen", SCREEN},
                                     {"desktop_input", INPUT},
                                     {"desktop_windows", WINDOWS},
                                     {"desktop", MAIN},
                                     {0}},
};

/* Beyond the resident's own limits for a start, a turn and an action together. */
static const int64_t PATIENCE = SECONDS(660);
static const int64_t BRIEF_PATIENCE = SECONDS(20);

/* Takes request. */
static struct question *ask(struct box *box, json_t *request, enum question_kind kind,
                            struct task *owner, struct err *e)
{
    AUTO_JSON json_t *taken = request;
    int64_t patience = kind == QUESTION_ACTS ? PATIENCE : BRIEF_PATIENCE;
    return resident_ask(box, &DESKTOP, taken, kind, box_patience(box, patience), owner, e);
}

bool desktop_runs(const struct box *box)
{
    return resident_runs(box, &DESKTOP);
}

int desktop_check_action(const struct box *box, const json_t *action, struct err *e)
{
    if (box->desktop_holder == HOLDER_NONE || !desktop_action_is_input(action))
        return 0;
    return err_set(e, &ERR_TAKEN_OVER, "a person has taken over the desktop of box %s", box->id);
}

struct question *desktop_act(struct box *box, const json_t *action, bool with_screenshot,
                             struct task *owner, struct err *e)
{
    if (box_check_running(box, e) < 0 || desktop_check_action(box, action, e) < 0)
        return NULL;
    if (json_object_get(action, "text"))
        intake_note(box, INTAKE_INPUT);
    events_add(box, "desktop.action", SOURCE_HOST, desktop_action_redact(action));
    return ask(box,
               json_pack("{s:O,s:b,s:b}", "action", action, "is_input",
                         desktop_action_is_input(action), "screenshot", with_screenshot),
               QUESTION_ACTS, owner, e);
}

struct question *desktop_look(struct box *box, const char *format, struct task *owner,
                              struct err *e)
{
    if (box_check_running(box, e) < 0)
        return NULL;
    if (desktop_runs(box))
        return ask(box, json_pack("{s:s}", "look", format), QUESTION_LOOKS, owner, e);
    err_set(e, &ERR_NO_DESKTOP, "no desktop runs in box %s", box->id);
    return NULL;
}

struct question *desktop_open_view(struct box *box, bool with_control, struct task *owner,
                                   struct err *e)
{
    int port = with_control ? DESKTOP_CONTROL_PORT : DESKTOP_WATCH_PORT;
    return ask(box, json_pack("{s:i,s:b}", "view", port, "control", with_control), QUESTION_ACTS,
               owner, e);
}

struct question *desktop_close_control(struct box *box, struct task *owner, struct err *e)
{
    return ask(box, json_pack("{s:b}", "close", true), QUESTION_LOOKS, owner, e);
}

int desktop_check_control(const struct box *box, const struct caller *caller, struct err *e)
{
    if (box->desktop_holder != HOLDER_OWNER || !caller->key)
        return 0;
    err_set(e, &ERR_FORBIDDEN, "the daemon's owner has taken over the desktop of box %s", box->id);
    return err_remedy(e, "Wait until they hand it back.");
}

static void set_holder(struct box *box, enum desktop_holder holder, const struct caller *caller)
{
    if (box->desktop_holder == holder)
        return;
    box->desktop_holder = holder;
    box_save(box);
    events_add(box, holder == HOLDER_NONE ? "desktop.handed_back" : "desktop.taken_over",
               SOURCE_HOST,
               json_pack("{s:s,s:s*}", "by", caller->principal, "key",
                         caller->key ? caller->key->id : NULL));
}

void desktop_take_over(struct box *box, const struct caller *caller)
{
    set_holder(box, caller->key ? HOLDER_KEY : HOLDER_OWNER, caller);
}

void desktop_hand_back(struct box *box, const struct caller *caller)
{
    set_holder(box, HOLDER_NONE, caller);
}
