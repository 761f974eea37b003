#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "base/units.h"
#include "daemon/api/aftermath.h"
#include "daemon/api/native/waiting.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/capacity.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/fields.h"
#include "daemon/core/keepsakes.h"
#include "daemon/core/stops/stand_in.h"
#include "daemon/core/stops/stops.h"
#include "daemon/core/tier_choice.h"
#include "daemon/core/timeline/replay.h"
#include "daemon/core/timeline/timeline.h"
#include "daemon/store/store.h"
#include "policy/key.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool api_box_is_restarting(struct exchange *x)
{
    if (x->begun || !box_is_restarting(x->box))
        return false;
    bell_listen(&x->box->changed, &x->listener, &x->peer->task);
    return true;
}

int api_await_readable_files(struct exchange *x, struct err *e)
{
    int outcome = x->begun ? 1 : stand_in_await(&x->caller, x->box, e);
    if (outcome == 0)
        bell_listen(&x->box->changed, &x->listener, &x->peer->task);
    return outcome;
}

static void hold(struct exchange *x)
{
    box_hold(x->box, x->peer);
    x->peer->holds_boxes = true;
}

struct creation {
    json_t *manifest;
    struct box_request *request;
    struct survey *survey;
    bool has_tier;
    struct queue_place place;
};

static void release_creation(void *work)
{
    struct creation *c = work;
    json_decref(c->manifest);
    box_request_free(c->request);
    survey_release(c->survey);
    capacity_leave(&c->place);
    free(c);
}

static int begin_creation(struct exchange *x, struct err *e)
{
    json_t *manifest = NULL;
    int fetched = manifest_fetch(&x->manifest, &x->peer->task, &manifest, e);
    if (fetched <= 0)
        return fetched;
    struct creation *c = exchange_begin_work(x, sizeof *c, release_creation);
    c->manifest = manifest;
    timeline_heed(manifest);
    capacity_heed(manifest);
    c->survey = survey_new(&x->peer->task);
    const json_t *original = json_object_get(x->json, "replay_of");
    c->request = original && !json_is_null(original)
                     ? replay_box_request(x->json, manifest, &x->caller, e)
                     : box_request_parse(x->json, manifest, &x->caller, e);
    return c->request ? 1 : -1;
}

/* 0 until the manifest is there and the tier is settled; then 1 with the box, or -1. */
static int find_or_create(struct exchange *x, struct err *e)
{
    /* A repeat gets its box whatever has become of the manifest and the store since. */
    int found = box_find_repeat(x->json, x->idempotency_key, &x->box, e);
    if (found != 0)
        return found;
    int outcome = x->work ? 1 : begin_creation(x, e);
    struct creation *c = x->work;
    if (outcome > 0 && !c->has_tier)
        outcome = tier_choice_step(c->request, c->manifest, c->survey, e);
    if (outcome <= 0)
        return outcome;
    c->has_tier = true;
    /* What a stop forbids is not told to wait, or to try again. */
    if (stop_check_new_box(c->request->settings, e) < 0)
        return -1;
    outcome = capacity_await(&c->place, c->request->tier, &x->peer->task, e);
    if (outcome <= 0)
        return outcome;
    c->request->trace = traceparent_read(exchange_header(x, "traceparent"));
    c->request->main.trace = c->request->trace;
    x->box = box_create(c->request, x->idempotency_key, e);
    c->request = NULL;
    return x->box ? 1 : -1;
}

int api_await_durability(struct exchange *x, struct err *e)
{
    return box_has_setting(x->box, "persistent") ? exchange_await_disk(x, e) : 1;
}

int api_create_box(struct exchange *x, struct err *e)
{
    if (!x->box) {
        int made = find_or_create(x, e);
        if (made <= 0)
            return made;
        link_close(&x->manifest);
        if (x->work)
            release_creation(x->work);
        x->work = NULL;
        bell_listen(&x->box->changed, &x->listener, &x->peer->task);
        if (box_has_setting(x->box, "ephemeral"))
            hold(x);
    }
    int outcome = box_start_outcome(x->box, e);
    if (outcome > 0)
        outcome = api_await_durability(x, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 201, box_describe(x->box));
}

static bool has_labels(const struct box *box, const struct exchange *x)
{
    const json_t *labels = json_object_get(box->settings, "labels");
    for (size_t i = 0; i < x->parameter_count; i++) {
        if (strcmp(x->parameters[i].name, "label") != 0)
            continue;
        struct slice wanted = slice_str(x->parameters[i].value), key;
        bool has_value = slice_split(&wanted, '=', &key);
        AUTO_FREE char *name = slice_dup(key);
        const char *value = json_text_at(labels, name, NULL);
        if (!value || (has_value && !slice_equals(wanted, value)))
            return false;
    }
    return true;
}

int api_list_boxes(struct exchange *x, struct err *e)
{
    struct box_filter filter = {.session = exchange_parameter(x, "session"),
                                .workflow = exchange_parameter(x, "workflow"),
                                .principal = caller_scope(&x->caller)};
    uint64_t limit, after = 0;
    bool with_spending = false;
    if (exchange_flag(x, "all", &filter.with_ended, e) < 0 ||
        exchange_flag(x, "spending", &with_spending, e) < 0 ||
        exchange_page_size(x, &limit, e) < 0 ||
        exchange_number(x, "after", 0, INT64_MAX, &after, e) < 0)
        return -1;
    json_t *items = json_array();
    for (filter.after = (int64_t)after;;) {
        AUTO_JSON json_t *record = store_next_box(&filter);
        if (!record)
            return exchange_reply_page(x, items, NULL);
        AUTO_BOX struct box *box = box_from_record(record);
        if (!has_labels(box, x) || (!filter.with_ended && (box->reason || !box->created)))
            continue;
        if (json_array_size(items) == limit) {
            AUTO_FREE char *next = mem_format("%" PRId64, filter.after - 1);
            return exchange_reply_page(x, items, next);
        }
        json_t *described = box_describe(box);
        if (with_spending)
            json_object_set_new(described, "spending", budget_summarise(box));
        json_array_append_new(items, described);
    }
}

int api_show_box(struct exchange *x, struct err *e)
{
    (void)e;
    return exchange_reply(x, 200, box_describe(x->box));
}

int api_show_usage(struct exchange *x, struct err *e)
{
    (void)e;
    return exchange_reply(x, 200,
                          json_pack("{s:o}", "samples", usage_history_describe(&x->box->history)));
}

int api_show_changed_box(struct exchange *x, struct err *e)
{
    int outcome = api_await_durability(x, e);
    return outcome <= 0 ? outcome : api_show_box(x, e);
}

static bool has_ended(struct exchange *x)
{
    bell_listen(&x->box->changed, &x->listener, &x->peer->task);
    return x->box->phase == BOX_ENDED;
}

int api_wait_for_box(struct exchange *x, struct err *e)
{
    return has_ended(x) ? api_show_box(x, e) : HANDLER_WAIT;
}

int api_end_box(struct exchange *x, struct err *e)
{
    /* A box that is ended once its main process has finished ends for that one's reason. */
    const struct process *main = x->box->main;
    bool follows_main = main && main->result && box_has_setting(x->box, "ephemeral");
    bool waits = true;
    if (exchange_flag(x, "wait", &waits, e) < 0)
        return -1;
    box_end(x->box, follows_main ? json_text_at(main->result, "reason", "") : REASON_STOPPED, NULL);
    if (waits || x->box->phase == BOX_ENDED)
        return api_wait_for_box(x, e);
    aftermath_add(x->box);
    return api_show_box(x, e);
}

int api_delete_box(struct exchange *x, struct err *e)
{
    if (exchange_begins(x))
        box_forget(x->box);
    if (!has_ended(x))
        return HANDLER_WAIT;
    if (!x->box->left_behind)
        return exchange_reply(x, 204, NULL);
    err_set(e, &ERR_INTERNAL, "box %s has ended, but is not all removed: %s", x->box->id,
            x->box->detail);
    return err_remedy(e, "The next daemon tries again: run `hutch daemon stop`, then any command.");
}

int api_renew_box(struct exchange *x, struct err *e)
{
    if (x->flush)
        return api_show_changed_box(x, e);
    struct fields f = fields_of(x->json, "", "ttl", e);
    int64_t ttl = 0;
    fields_duration(&f, "ttl", &ttl);
    if (!ttl)
        fields_refuse(&f, "ttl", "given");
    AUTO_JSON json_t *manifest = NULL;
    int fetched =
        fields_finish(&f) < 0 ? -1 : manifest_fetch(&x->manifest, &x->peer->task, &manifest, e);
    if (fetched <= 0)
        return fetched;
    int64_t longest = policy_longest_ttl_for_key(x->box->door.grants.policy);
    if (x->caller.key && ttl > longest) {
        err_set(e, &ERR_FORBIDDEN, "this key may give a box a ttl of at most %s",
                units_duration(longest).text);
        return err_remedy(e, "Ask for less, and renew it again later.");
    }
    return box_renew(x->box, ttl, manifest, e) < 0 ? -1 : api_show_changed_box(x, e);
}

int api_hold_box(struct exchange *x, struct err *e)
{
    if (box_check_alive(x->box, e) < 0)
        return -1;
    if (!box_has_setting(x->box, "ephemeral"))
        return err_set(e, &ERR_CONFLICT, "box %s is not ephemeral, so nothing holds it",
                       x->box->id);
    hold(x);
    return exchange_reply(x, 204, NULL);
}

int api_read_out(struct exchange *x, struct err *e)
{
    if (exchange_begins(x))
        x->fd = keepsake_open_out(x->box, e);
    return x->fd < 0 ? -1 : exchange_send_file(x, MEDIA_TAR, e);
}

int api_drop_out(struct exchange *x, struct err *e)
{
    return keepsake_collect_out(x->box, e) < 0 ? -1 : exchange_reply(x, 204, NULL);
}
