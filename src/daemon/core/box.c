/* A box as data: its record, its description, and finding it. */
#include "daemon/core/box.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/store/store.h"
#include "json/list.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WARNINGS = 256, EMULATION_SLOWDOWN = 4 };

struct box_list live_boxes;
struct bell live_boxes_changed, live_families_changed;

static const char *const OUT_NAMES[] = {"none", "pending", "ready", "collected", "lost"};
static const char *const PAUSE_NAMES[] = {NULL, "request", "idle"};
static const char *const HOLDER_NAMES[] = {NULL, "key", "owner"};

static const struct {
    const char *name;
    size_t offset;
    bool shown;
} USAGE_MEMBERS[] = {
    {"memory", offsetof(struct usage, memory), true},
    {"peak_memory", offsetof(struct usage, peak_memory), true},
    {"cpu_ms", offsetof(struct usage, cpu_ms), true},
    {"pids", offsetof(struct usage, pids), true},
    {"disk", offsetof(struct usage, disk), true},
    {"oom_kills", offsetof(struct usage, oom_kills), false},
    {"pids_hits", offsetof(struct usage, pids_hits), false},
    {"disk_hits", offsetof(struct usage, disk_hits), false},
};

static json_t *describe_usage(const struct usage *usage, bool whole)
{
    json_t *described = json_object();
    for (size_t i = 0; i < ARRAY_LEN(USAGE_MEMBERS); i++) {
        uint64_t value;
        memcpy(&value, (const char *)usage + USAGE_MEMBERS[i].offset, sizeof value);
        if (value != USAGE_UNKNOWN && (whole || USAGE_MEMBERS[i].shown))
            json_object_set_new(described, USAGE_MEMBERS[i].name, json_integer((json_int_t)value));
    }
    return described;
}

static json_t *list_told_usage(const struct box *box)
{
    json_t *names = json_array();
    for (size_t i = 0; i < ARRAY_LEN(USAGE_MEMBERS); i++)
        if (strcmp(box_usage_source(box, USAGE_MEMBERS[i].name), SOURCE_GUEST) == 0)
            json_array_append_new(names, json_string(USAGE_MEMBERS[i].name));
    return names;
}

static void read_usage(const json_t *described, struct usage *out)
{
    for (size_t i = 0; i < ARRAY_LEN(USAGE_MEMBERS); i++) {
        const json_t *given = json_object_get(described, USAGE_MEMBERS[i].name);
        uint64_t value =
            given || !USAGE_MEMBERS[i].shown ? (uint64_t)json_integer_value(given) : USAGE_UNKNOWN;
        memcpy((char *)out + USAGE_MEMBERS[i].offset, &value, sizeof value);
    }
}

static const char *state_name(const struct box *box)
{
    if (box->phase == BOX_ENDED)
        return "ended";
    if (box->reason || !box->created)
        return box->reason ? "ending" : "starting";
    if (box->stopped && box->phase == BOX_FAILED)
        return "stopped";
    if (box->restart)
        return box->phase == BOX_FAILED ? "failed" : "restarting";
    return box->pause && box->machine && box->machine->rest ? "paused" : "running";
}

/* The members that older records lack. */
static json_t *record_life(const struct box *box)
{
    return json_pack("{s:O*,s:b,s:b,s:s*,s:O*,s:I,s:b,s:b,s:O*,s:O*,s:s*}", "image", box->image,
                     "cpus_required", box->cpus_required, "memory_required", box->memory_required,
                     "pause", PAUSE_NAMES[box->pause], "restart", box->restart, "runs",
                     (json_int_t)box->runs, "main_is_due", box->main_is_due, "to_disk",
                     box->to_disk, "stopped", box->stopped, "untrusted", box->untrusted,
                     "desktop_holder", HOLDER_NAMES[box->desktop_holder]);
}

static void read_life(const json_t *record, struct box *box)
{
    box->family = json_text_at(box->settings, "family", box->id);
    box->image = json_incref(json_object_get(record, "image"));
    box->cpus_required = json_is_true(json_object_get(record, "cpus_required"));
    box->memory_required = json_is_true(json_object_get(record, "memory_required"));
    for (size_t i = PAUSE_REQUEST; i < ARRAY_LEN(PAUSE_NAMES); i++)
        if (strcmp(PAUSE_NAMES[i], json_text_at(record, "pause", "")) == 0)
            box->pause = (enum box_pause)i;
    for (size_t i = HOLDER_KEY; i < ARRAY_LEN(HOLDER_NAMES); i++)
        if (strcmp(HOLDER_NAMES[i], json_text_at(record, "desktop_holder", "")) == 0)
            box->desktop_holder = (enum desktop_holder)i;
    box->restart = json_incref(json_object_get(record, "restart"));
    box->stopped = json_incref(json_object_get(record, "stopped"));
    box->untrusted = json_incref(json_object_get(record, "untrusted"));
    box->to_disk = json_is_true(json_object_get(record, "to_disk"));
    box->runs = (uint32_t)json_integer_at(record, "runs");
    box->main_is_due = json_is_true(json_object_get(record, "main_is_due"));
}

void box_save(const struct box *box)
{
    if (box->forgotten && box->phase == BOX_ENDED) {
        store_delete_box(box->id);
        return;
    }
    AUTO_JSON json_t *record = json_pack(
        "{s:O,s:O,s:O,s:s?,s:s?,s:I,s:I,s:I,s:s?,s:s?,s:s,s:b,s:b,s:o,s:I,s:o}", "settings",
        box->settings, "enforced", box->enforced, "warnings", box->warnings, "request_key",
        box->request_key, "request_digest", box->request_digest, "created_at",
        (json_int_t)box->created_at, "expires_at", (json_int_t)box->expires_at, "ended_at",
        (json_int_t)box->ended_at, "reason", box->reason, "detail", box->detail, "out",
        OUT_NAMES[box->out], "created", box->created, "forgotten", box->forgotten, "usage",
        describe_usage(&box->usage, true), "oom_kills_explained",
        (json_int_t)box->oom_kills_explained, "door",
        door_record(&box->door.grants, box->door.own_env));
    json_object_update_new(record, record_life(box));
    /* A box that is being forgotten gives up its name and its key at once. */
    store_put_box(&(struct box_row){
        .id = box->id,
        .name = box->forgotten ? NULL : box->name,
        .state = state_name(box),
        .session = box->session,
        .workflow = box->workflow,
        .request_key = box->forgotten ? NULL : box->request_key,
        .ended_at = box->ended_at,
        .record = record,
    });
}

struct box *box_find_live(const char *id)
{
    struct box *box = LIST_FIRST(&live_boxes);
    while (box && strcmp(box->id, id) != 0)
        box = LIST_NEXT(box, link);
    return box;
}

static char *copy_text_at(const json_t *record, const char *key)
{
    const char *text = json_text_at(record, key, NULL);
    return text ? mem_strdup(text) : NULL;
}

static json_t *member_or(const json_t *record, const char *key, json_t *(*make)(void))
{
    json_t *member = json_object_get(record, key);
    return member ? json_incref(member) : make();
}

struct box *box_from_record(const json_t *record)
{
    const json_t *settings = json_object_get(record, "settings");
    struct box *box = box_find_live(json_text_at(settings, "id", ""));
    if (box)
        return box_reference(box);
    box = mem_zalloc(sizeof *box);
    *box = (struct box){
        .references = 1,
        .phase = BOX_ENDED,
        .id = json_text_at(settings, "id", ""),
        .name = json_text_at(settings, "name", NULL),
        .session = json_text_at(settings, "session", ""),
        .workflow = json_text_at(settings, "workflow", ""),
        .principal = json_text_at(settings, "principal", ""),
        .settings = member_or(record, "settings", json_object),
        .enforced = member_or(record, "enforced", json_object),
        .warnings = member_or(record, "warnings", json_array),
        .request_key = copy_text_at(record, "request_key"),
        .request_digest = copy_text_at(record, "request_digest"),
        .created_at = json_integer_at(record, "created_at"),
        .expires_at = json_integer_at(record, "expires_at"),
        .ended_at = json_integer_at(record, "ended_at"),
        .reason = copy_text_at(record, "reason"),
        .detail = copy_text_at(record, "detail"),
        .created = json_is_true(json_object_get(record, "created")),
        .forgotten = json_is_true(json_object_get(record, "forgotten")),
        .oom_kills_explained = (uint64_t)json_integer_at(record, "oom_kills_explained"),
    };
    for (size_t i = 0; i < ARRAY_LEN(OUT_NAMES); i++)
        if (strcmp(OUT_NAMES[i], json_text_at(record, "out", "")) == 0)
            box->out = (enum box_out)i;
    read_usage(json_object_get(record, "usage"), &box->usage);
    read_life(record, box);
    door_load(box, json_object_get(record, "door"));
    return box;
}

struct box *box_find_by_id(const char *id)
{
    struct box *live = box_find_live(id);
    if (live)
        return box_reference(live);
    AUTO_JSON json_t *record = store_find_box(id);
    return record ? box_from_record(record) : NULL;
}

struct box *box_find(const char *id_or_name, struct err *e)
{
    return caller_find_box(&(struct caller){.principal = owner_principal}, id_or_name, e);
}

struct box *box_reference(struct box *box)
{
    box->references++;
    return box;
}

void box_drop(struct box **pointer)
{
    struct box *box = *pointer;
    *pointer = NULL;
    if (!box || --box->references)
        return;
    json_decref(box->settings);
    json_decref(box->enforced);
    json_decref(box->warnings);
    json_decref(box->image);
    json_decref(box->restart);
    json_decref(box->stopped);
    json_decref(box->untrusted);
    door_free(&box->door);
    usage_history_free(&box->history);
    free(box->request_key);
    free(box->request_digest);
    free(box->reason);
    free(box->detail);
    free(box);
}

json_t *box_describe(const struct box *box)
{
    json_t *described = json_copy(box->settings);
    AUTO_JSON json_t *warnings = json_copy(box->warnings);
    json_array_extend(warnings, json_object_get(box->door.grants.policy, "warnings"));
    struct err e;
    if (box_check_within_reach(box, &e) < 0)
        json_array_append_new(warnings, json_lossy(slice_str(e.cause)));
    AUTO_JSON json_t *state = json_pack(
        "{s:s,s:O,s:O,s:o,s:s,s:s,s:s?,s:s?,s:s?,s:s?,s:s?}", "state", state_name(box), "enforced",
        box->enforced, "warnings", warnings, "usage", describe_usage(&box->usage, false), "out",
        OUT_NAMES[box->out], "created_at", clock_format(box->created_at).text, "expires_at",
        box->expires_at < BOX_NEVER ? (const char *)clock_format(box->expires_at).text : NULL,
        "ended_at", box->ended_at ? (const char *)clock_format(box->ended_at).text : NULL, "reason",
        box->reason, "detail",
        box->reason ? box->detail : json_text_at(box->restart, "failure", NULL), "paused_by",
        box->reason ? NULL : PAUSE_NAMES[box->pause]);
    json_object_update(described, state);
    json_object_set_new(described, "emulated", json_boolean(box_has_setting(box, "emulated")));
    json_object_set_new(
        described, "on_disk",
        json_boolean(!box->reason && box->machine && box->machine->rest == REST_ON_DISK));
    json_object_set_new(described, "usage_by_guest", list_told_usage(box));
    if (box->stopped && !box->reason)
        json_object_set(described, "stop", json_object_get(box->stopped, "stop"));
    if (box->image)
        json_object_set(described, "image_id", json_object_get(box->image, "id"));
    json_object_update_new(described, door_describe(&box->door));
    return described;
}

const struct backend *box_backend(const struct box *box)
{
    return backend_of(box->settings) ?: &BACKEND_LOCAL;
}

int box_check_within_reach(const struct box *box, struct err *e)
{
    const struct backend *backend = box_backend(box);
    if (box->phase != BOX_ADOPTING || !backend->is_distant)
        return 0;
    const struct err *why = backend->trouble();
    err_set(e, &ERR_CONFLICT,
            "box %s is on %s, and has not been reached since the daemon started%s%s", box->id,
            backend->where, why ? ": " : "", why ? why->cause : "");
    return err_remedy(e, "%s",
                      why ? why->remedy : "Try again; the daemon's log says what is wrong.");
}

bool box_has_setting(const struct box *box, const char *flag)
{
    const json_t *value = json_object_get(box->settings, flag);
    return json_is_true(value) || json_is_integer(value);
}

uint64_t box_limit(const struct box *box, const char *name)
{
    return (uint64_t)json_integer_at(json_object_get(box->settings, "limits"), name);
}

int box_check_alive(const struct box *box, struct err *e)
{
    if (box->reason)
        return err_set(e, &ERR_BOX_ENDED, "box %s has ended (%s%s%s)", box->id, box->reason,
                       box->detail ? ": " : "", box->detail ? box->detail : "");
    if (box_check_within_reach(box, e) < 0)
        return -1;
    if (box->phase == BOX_RUNNING || box->restart)
        return 0;
    err_set(e, &ERR_CONFLICT, "box %s is still starting", box->id);
    return err_remedy(e, "Try again in a moment.");
}

int box_check_not_stopped(const struct box *box, struct err *e)
{
    if (!box->stopped)
        return 0;
    err_set(e, &ERR_STOPPED, "box %s is stopped: %s", box->id,
            json_text_at(box->stopped, "cause", ""));
    return err_remedy(e, "Whoever made the stop can lift it with `hutch unstop %s`.",
                      json_text_at(box->stopped, "stop", ""));
}

int box_check_running(const struct box *box, struct err *e)
{
    if (box_check_alive(box, e) < 0 || box_check_not_stopped(box, e) < 0)
        return -1;
    if (box->phase == BOX_FAILED) {
        err_set(e, &ERR_CONFLICT, "box %s could not be started again: %s", box->id,
                json_text_at(box->restart, "failure", ""));
        return err_remedy(e, "Its files are kept. Remove the cause, and run `hutch resume %s`.",
                          box->id);
    }
    if (box->restart) {
        err_set(e, &ERR_CONFLICT, "box %s is starting again", box->id);
        return err_remedy(e, "Try again in a moment.");
    }
    if (box->pause != PAUSE_REQUEST)
        return 0;
    err_set(e, &ERR_CONFLICT, "box %s is paused", box->id);
    return err_remedy(e, "Run `hutch resume %s` first.", box->id);
}

bool box_is_restarting(const struct box *box)
{
    return box->restart && !box->reason && box->phase != BOX_FAILED;
}

bool box_guest_can_answer(const struct box *box)
{
    return box->machine->state == MACHINE_RUNNING && channel_state(box->channel) < CHANNEL_CLOSED;
}

void box_warn(struct box *box, const char *text)
{
    if (json_array_size(box->warnings) < MAX_WARNINGS)
        list_add(box->warnings, json_lossy(slice_str(text)));
}

void box_enter_phase(struct box *box, enum box_phase phase, int64_t patience)
{
    box->phase = phase;
    box->patience_ends = patience ? clock_steady_ms() + patience : 0;
    stream_release(&box->errand);
    bell_ring(&box->changed);
    bell_ring(&live_boxes_changed);
    if (box->reason || json_text_at(box->settings, "parent", NULL))
        bell_ring(&live_families_changed);
}

bool box_just_had_oom(const struct box *box)
{
    return box->last_oom_at && clock_steady_ms() - box->last_oom_at < SECONDS(2);
}

int64_t box_patience(const struct box *box, int64_t usual)
{
    return box_has_setting(box, "emulated") ? usual * EMULATION_SLOWDOWN : usual;
}

const char *box_cause_of_death(const struct box *box)
{
    return box->machine->was_lost ? box->machine->failure.cause : channel_fault(box->channel);
}

const char *box_usage_source(const struct box *box, const char *figure)
{
    const struct tier *tier = tier_of(box->settings, &(struct err){0});
    return tier && tier_is_told(tier, figure) ? SOURCE_GUEST : SOURCE_HOST;
}

bool box_lost_patience(const struct box *box)
{
    return box->patience_ends && clock_steady_ms() >= box->patience_ends;
}
