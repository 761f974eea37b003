#include "daemon/core/browser/browser.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/door/gate.h"
#include "daemon/core/events.h"
#include "daemon/core/memory/intake.h"
#include "policy/denial.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DENIALS = 32, DENIALS_READ = 256, MOST_FAILED_HOSTS = 32 };

/* Beyond an action's timeout, which the resident keeps itself. */
static const int64_t PATIENCE = SECONDS(20), START_PATIENCE = SECONDS(120);
static const int64_t LOOK_PATIENCE = SECONDS(10);
/* The gate reports a denial once in a second; and the most that a result looks back. */
static const int64_t REPEAT_WINDOW = SECONDS(2), LONGEST_LOOK_BACK = SECONDS(3600);

static const char SESSION[] = {
#include "daemon/core/browser/browser_session.py.inc"
    0};
static const char ACTIONS[] = {
#include "daemon/core/browser/browser_actions.py.inc"
    0};
static const char DRIVER[] = {
#include "daemon/core/browser/browser.py.inc"
    0};

static const struct resident_program BROWSER = {
    "browser",
    "Make the box with `--profile browser`, which has Chromium and Playwright, and lets Chromium "
    "build its sandbox.",
    (const struct resident_module[]){
        {"browser_session", SESSION}, {"browser_actions", ACTIONS}, {"browser", DRIVER}, {0}},
};

struct browser_action {
    struct box *box;
    json_t *order;
    struct question *question; /* NULL if there is nothing to ask */
    int64_t began_at, began_on_the_wall;
    bool is_recorded;
};

bool browser_runs(const struct box *box)
{
    return resident_runs(box, &BROWSER);
}

static struct question *ask(struct box *box, const json_t *order, enum question_kind kind,
                            int64_t patience, struct task *owner, struct err *e)
{
    /* Chromium cannot build its sandbox within gVisor or a microVM, which stand in for it. */
    bool has_sandbox = strcmp(json_text_at(box->settings, "isolation", ""), "container") == 0;
    AUTO_JSON json_t *request = json_pack("{s:b,s:i,s:b}", "sandbox", has_sandbox, "port",
                                          BROWSER_PORT, "looks", kind == QUESTION_LOOKS);
    json_object_update_missing(request, (json_t *)order);
    return resident_ask(box, &BROWSER, request, kind, patience, owner, e);
}

static void record_end(struct browser_action *a, const char *outcome, const char *url)
{
    a->is_recorded = true;
    events_add(a->box, "browser.ended", SOURCE_GUEST,
               json_pack("{s:O,s:s,s:o*,s:I}", "action", json_object_get(a->order, "action"),
                         "outcome", outcome, "url", url ? browser_plain_url(url) : NULL,
                         "duration_ms", (json_int_t)(clock_steady_ms() - a->began_at)));
}

struct browser_action *browser_act(struct box *box, json_t *order, struct task *owner,
                                   struct err *e)
{
    if (box_check_running(box, e) < 0)
        return NULL;
    struct browser_action *a = mem_zalloc(sizeof *a);
    *a = (struct browser_action){box_reference(box), json_incref(order),
                                 .began_at = clock_steady_ms(),
                                 .began_on_the_wall = clock_wall_ms()};
    if (json_object_get(order, "text"))
        intake_note(box, INTAKE_INPUT);
    events_add(box, "browser.action", SOURCE_HOST, browser_order_as_event(order));
    if (!browser_runs(box) && strcmp(json_text_at(order, "action", ""), "close") == 0) {
        resident_forget_loss(box, &BROWSER);
        return a;
    }
    int64_t patience = PATIENCE + (browser_runs(box) ? 0 : START_PATIENCE);
    a->question = ask(box, order, QUESTION_ACTS,
                      json_integer_at(order, "timeout_ms") + box_patience(box, patience), owner, e);
    if (a->question)
        return a;
    record_end(a, e->kind->code, NULL);
    browser_action_release(a);
    return NULL;
}

static bool is_listed(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < min_u64(json_array_size(list), MOST_FAILED_HOSTS); i++)
        if (json_equal(json_array_get(list, i), item))
            return true;
    return false;
}

/* With `hosts`, only those that are about one of them. */
static void add_denials(json_t *denied, struct event_filter filter, const json_t *hosts)
{
    AUTO_JSON json_t *events = store_next_events(&filter, DENIALS_READ);
    for (size_t i = 0; i < json_array_size(events) && json_array_size(denied) < MOST_DENIALS; i++) {
        struct denial denial;
        if (!denial_read(json_object_get(json_array_get(events, i), "data"), &denial))
            continue;
        AUTO_JSON json_t *described = denial_describe(&denial);
        if (!is_listed(denied, described) &&
            (!hosts || is_listed(hosts, json_object_get(described, "host"))))
            json_array_append(denied, described);
    }
}

/* The event's number, or 0 if there has been none since then. */
static int64_t last_change_of_policy(const struct box *box, int64_t since)
{
    struct event_filter filter = {box->id, .type = "policy.changed", .since = since};
    AUTO_JSON json_t *events = store_next_events(&filter, DENIALS_READ);
    return json_integer_at(json_array_get(events, json_array_size(events) - 1), "seq");
}

/* The gate's word, and not the box's. An earlier denial counts if a request to its host has failed
 * since the last result: the page made it between actions, or the gate took it for a repeat. */
static json_t *list_denials(const struct browser_action *a, const json_t *answer)
{
    gate_listen();
    json_t *denied = json_array();
    const json_t *hosts = json_object_get(answer, "failed_hosts");
    struct event_filter filter = {a->box->id, .type = "network.denied",
                                  .since = a->began_on_the_wall};
    add_denials(denied, filter, NULL);
    AUTO_JSON json_t *unexplained = json_array(), *explained = json_array();
    for (size_t i = 0; i < json_array_size(denied); i++)
        json_array_append(explained, json_object_get(json_array_get(denied, i), "host"));
    for (size_t i = 0; i < min_u64(json_array_size(hosts), MOST_FAILED_HOSTS); i++)
        if (!is_listed(explained, json_array_get(hosts, i)))
            json_array_append(unexplained, json_array_get(hosts, i));
    if (!json_array_size(unexplained))
        return denied;
    uint64_t age = min_u64((uint64_t)json_integer_at(answer, "failed_ms_ago"), LONGEST_LOOK_BACK);
    filter.since = clock_wall_ms() - (int64_t)age - REPEAT_WINDOW;
    filter.after = last_change_of_policy(a->box, filter.since);
    add_denials(denied, filter, unexplained);
    return denied;
}

int browser_action_outcome(struct browser_action *a, json_t **result, struct err *e)
{
    const struct question *q = a->question;
    if (q && q->state == QUESTION_WAITING)
        return 0;
    if (q && q->state == QUESTION_FAILED) {
        *e = q->failure;
        record_end(a, e->kind->code, NULL);
        return -1;
    }
    const json_t *answer = q ? q->answer : NULL;
    *result = browser_read_result(a->order, answer);
    if (q && q->state == QUESTION_LOST) {
        AUTO_JSON json_t *loss = json_from_err(&q->failure);
        json_object_update(*result, loss);
    }
    json_object_set_new(*result, "denied", list_denials(a, answer));
    json_object_set_new(*result, "duration_ms", json_integer(clock_steady_ms() - a->began_at));
    record_end(a, json_text_at(json_object_get(*result, "error"), "code", "ok"),
               json_text_at(*result, "url", NULL));
    return 1;
}

void browser_action_release(void *action)
{
    struct browser_action *a = action;
    if (!a)
        return;
    if (!a->is_recorded && !a->box->reason)
        record_end(a, "cancelled", NULL);
    question_release(a->question);
    json_decref(a->order);
    box_drop(&a->box);
    free(a);
}

struct question *browser_look(struct box *box, const json_t *order, struct task *owner,
                              struct err *e)
{
    return ask(box, order, QUESTION_LOOKS, box_patience(box, LOOK_PATIENCE), owner, e);
}

int browser_check_port(const struct box *box, uint16_t port, struct err *e)
{
    if (port != BROWSER_PORT || !browser_runs(box))
        return 0;
    err_set(e, &ERR_FORBIDDEN, "port %u of box %s is its browser's", port, box->id);
    return err_remedy(e, "Use the CDP endpoint, from POST /v1/boxes/%s/browser/cdp.", box->id);
}
