/* A request's life. One task serves them all, so a burst of them shares one reading of the
 * manifest. */
#include "daemon/core/approvals/request.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/units.h"
#include "daemon/core/approvals/webhook.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/events.h"
#include "daemon/store/approvals.h"
#include "policy/approvals/approvals.h"

#include <stdlib.h>

enum {
    MAX_WAITING = 32,      /* of one box */
    MAX_A_MINUTE = 120,    /* likewise */
    MAX_UNSCREENED = 1024, /* likewise; most of a burst may have an answer for the session */
    MAX_ARGUMENTS = 256 * 1024,
};

static const int64_t KEEP_RECORDS = DAYS(30);

struct approval_list open_approvals = TAILQ_HEAD_INITIALIZER(open_approvals);

static struct task task;
static struct link manifest_link = {.fd = -1};

static const char *text_of(const struct approval *a, const char *key)
{
    return json_text_at(a->record, key, "");
}

void approval_record_answer(json_t *record, const char *answer, const char *by, int64_t holds_until)
{
    json_object_update_new(record, json_pack("{s:s,s:s?,s:s,s:s?}", "state", answer, "by", by,
                                             "answered_at", clock_format(clock_wall_ms()).text,
                                             "holds_until",
                                             holds_until ? clock_format(holds_until).text : NULL));
    store_settle_approval(record, holds_until);
    /* The box itself may be gone. */
    const struct box box = {.id = json_text_at(record, "box", ""),
                            .session = json_text_at(record, "session", ""),
                            .workflow = json_text_at(record, "workflow", ""),
                            .principal = json_text_at(record, "principal", "")};
    const struct box *live = box_find_live(box.id);
    events_add(live ? live : &box, "approval.answered", SOURCE_HOST,
               json_pack("{s:O,s:s,s:s?,s:b}", "id", json_object_get(record, "id"), "answer",
                         answer, "by", by, "for_session", holds_until > 0));
}

void approval_finish(struct approval *a, const struct err *failure)
{
    if (failure)
        a->failure = *failure;
    a->phase = APPROVAL_OVER;
    TAILQ_REMOVE(&open_approvals, a, link);
    listener_drop(&a->box_listener);
    announcement_drop(&a->announcement);
    task_wake(a->owner);
}

static void give_up(struct approval *a, const char *answer, const struct err *why)
{
    if (a->phase == APPROVAL_WAITING)
        approval_record_answer(a->record, answer, NULL, 0);
    approval_finish(a, why);
}

static size_t count_open(const struct box *box, bool waiting)
{
    size_t count = 0;
    const struct approval *a;
    TAILQ_FOREACH (a, &open_approvals, link)
        count += a->box == box && (a->phase == APPROVAL_WAITING) == waiting;
    return count;
}

static int refuse_more(int most, const char *which, struct err *e)
{
    err_set(e, &ERR_LIMIT, "the box has made %d requests for approval %s", most, which);
    return err_remedy(e, "Wait for their answers, and ask again.");
}

static int put_before_people(struct approval *a, const json_t *manifest, struct err *e)
{
    int64_t now = clock_wall_ms();
    if (count_open(a->box, true) >= MAX_WAITING)
        return refuse_more(MAX_WAITING, "that still wait", e);
    if (store_count_approvals(a->box->id, now - SECONDS(60)) >= MAX_A_MINUTE)
        return refuse_more(MAX_A_MINUTE, "in the last minute", e);
    a->timeout = policy_approval_timeout(manifest);
    a->gives_up_at = clock_steady_ms() + a->timeout;
    a->phase = APPROVAL_WAITING;
    json_object_update_new(a->record, json_pack("{s:s,s:s}", "asked_at", clock_format(now).text,
                                                "expires_at", clock_format(now + a->timeout).text));
    store_forget_approvals(now - KEEP_RECORDS);
    store_add_approval(a->record, json_string_value(a->digest), now);
    events_add(a->box, "approval.asked", SOURCE_HOST,
               json_pack("{s:s,s:s,s:s,s:O}", "id", text_of(a, "id"), "kind", text_of(a, "kind"),
                         "subject", text_of(a, "subject"), "arguments", a->arguments));
    const char *url = policy_approval_webhook(manifest);
    if (url) {
        random_hex(a->token, sizeof a->token);
        a->announcement = announcement_start(url, a->box, a->record, a->token);
    }
    return 0;
}

static int screen(struct approval *a, const json_t *manifest, struct err *e)
{
    if (a->effect->check && a->effect->check(a, manifest, e) < 0)
        return -1;
    AUTO_FREE char *standing =
        a->effect->is_single
            ? NULL
            : store_standing_approval(json_string_value(a->digest), clock_wall_ms());
    if (!standing)
        return put_before_people(a, manifest, e);
    if (!a->effect->is_quiet)
        events_add(a->box, "approval.reused", SOURCE_HOST, json_pack("{s:s}", "id", standing));
    approval_finish(a, NULL);
    return 0;
}

/* A request is judged by a manifest that was read after it was made. */
static void screen_new_ones(void)
{
    bool is_wanted = manifest_link.fd >= 0;
    struct approval *a;
    TAILQ_FOREACH (a, &open_approvals, link) {
        if (manifest_link.fd < 0 && a->phase == APPROVAL_NEW)
            a->phase = APPROVAL_SCREENING;
        is_wanted = is_wanted || a->phase == APPROVAL_SCREENING;
    }
    AUTO_JSON json_t *manifest = NULL;
    struct err e;
    int fetched = is_wanted ? manifest_fetch(&manifest_link, &task, &manifest, &e) : 0;
    if (fetched == 0)
        return;
    /* The fault may quote the manifest, and the box is told why it was denied. */
    if (fetched < 0) {
        log_failure(&e);
        err_set(&e, &ERR_FORBIDDEN, "nobody can be asked, since the manifest cannot be read");
        err_remedy(&e, "Ask the operator to run `hutch policy check`.");
    }
    task_wake(&task);
    a = TAILQ_FIRST(&open_approvals);
    for (struct approval *next; a; a = next) {
        next = TAILQ_NEXT(a, link);
        if (a->phase == APPROVAL_SCREENING && (fetched < 0 || screen(a, manifest, &e) < 0))
            approval_finish(a, &e);
    }
}

static void step(void *unused)
{
    (void)unused;
    int64_t now = clock_steady_ms(), soonest = INT64_MAX;
    for (struct approval *a = TAILQ_FIRST(&open_approvals), *next; a; a = next) {
        next = TAILQ_NEXT(a, link);
        struct err e;
        if (approval_check_box(a->box, &e) < 0) {
            give_up(a, "withdrawn", &e);
        } else if (a->phase == APPROVAL_WAITING && now >= a->gives_up_at) {
            err_set(&e, &ERR_FORBIDDEN, "nobody answered request %s within %s", text_of(a, "id"),
                    units_duration(a->timeout).text);
            err_remedy(&e, "Do without it, or ask again when someone can run `hutch approve`.");
            give_up(a, "expired", &e);
        } else if (a->phase == APPROVAL_WAITING && a->gives_up_at < soonest) {
            soonest = a->gives_up_at;
        }
    }
    task_wake_in(&task, soonest < INT64_MAX ? soonest - now : -1);
    screen_new_ones();
}

void approvals_start(void)
{
    task_init(&task, step, NULL);
    /* Whatever waited for these went with the last daemon. */
    for (struct approval_filter waiting = {0};;) {
        AUTO_JSON json_t *record = store_next_approval(&waiting);
        if (!record)
            break;
        approval_record_answer(record, "lost", NULL, 0);
    }
}

static json_t *describe(const struct box *box, const char *kind, const char *subject,
                        json_t *arguments)
{
    char id[APPROVAL_ID_SIZE];
    random_hex(id, sizeof id);
    return json_pack("{s:s,s:s,s:s,s:o,s:O,s:s,s:s?,s:s,s:s,s:s,s:s?,s:s?,s:n,s:n,s:n}", "id", id,
                     "state", "waiting", "kind", kind, "subject", json_lossy(slice_str(subject)),
                     "arguments", arguments, "box", box->id, "box_name", box->name, "session",
                     box->session, "workflow", box->workflow, "principal", box->principal,
                     "on_behalf_of", json_text_at(box->door.grants.policy, "on_behalf_of", NULL),
                     "profile", json_text_at(box->door.grants.policy, "profile", NULL), "by",
                     "answered_at", "holds_until");
}

static json_t *digest_of(const json_t *record, json_t *unshown)
{
    static const char *const keys[] = {"kind",      "subject",      "arguments", "session",
                                       "principal", "on_behalf_of", "profile"};
    AUTO_JSON json_t *essence = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_set(essence, keys[i], json_object_get(record, keys[i]));
    json_object_set(essence, "unshown", unshown);
    return grants_hash(essence);
}

static int check_askable(const struct box *box, const json_t *arguments, struct err *e)
{
    if (approval_check_box(box, e) < 0)
        return -1;
    if (count_open(box, false) >= MAX_UNSCREENED)
        return refuse_more(MAX_UNSCREENED, "at once", e);
    if (json_dumpb(arguments, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) <= MAX_ARGUMENTS)
        return 0;
    err_set(e, &ERR_TOO_LARGE, "arguments that need approval can be at most %d KiB",
            MAX_ARGUMENTS / 1024);
    return err_remedy(e, "Split the work, so that a person can read each part.");
}

struct approval *approval_begin(struct box *box, const char *kind, const char *subject,
                                json_t *arguments, const struct approval_effect *effect,
                                struct task *owner, struct err *e)
{
    AUTO_JSON json_t *given = arguments ? arguments : json_object();
    if (check_askable(box, given, e) < 0)
        return NULL;
    /* The caller may go on to change its own. */
    AUTO_JSON json_t *shown = json_deep_copy(given);
    struct approval *a = mem_zalloc(sizeof *a);
    *a = (struct approval){.box = box_reference(box),
                           .owner = owner,
                           .effect = effect,
                           .record = describe(box, kind, subject, shown),
                           .arguments = shown};
    a->digest = digest_of(a->record, NULL);
    TAILQ_INSERT_TAIL(&open_approvals, a, link);
    bell_listen(&box->changed, &a->box_listener, &task);
    task_wake(&task);
    return a;
}

struct approval *approval_ask(struct box *box, const char *kind, const char *subject,
                              json_t *arguments, json_t *unshown, struct task *owner, struct err *e)
{
    static const struct approval_effect none = {0};
    struct approval *a = approval_begin(box, kind, subject, arguments, &none, owner, e);
    if (a && unshown) {
        json_decref(a->digest);
        a->digest = digest_of(a->record, unshown);
    }
    return a;
}

int approval_outcome(struct approval *a, struct err *e)
{
    if (a->phase != APPROVAL_OVER)
        return 0;
    if (!a->failure.kind)
        return a->change ? change_outcome(a->change, e) : 1;
    *e = a->failure;
    return -1;
}

void approval_release(struct approval **pointer)
{
    struct approval *a = *pointer;
    *pointer = NULL;
    if (!a)
        return;
    a->owner = NULL;
    if (a->phase != APPROVAL_OVER)
        give_up(a, "withdrawn", NULL);
    change_release(&a->change);
    box_drop(&a->box);
    json_decref(a->record);
    json_decref(a->digest);
    free(a);
}
