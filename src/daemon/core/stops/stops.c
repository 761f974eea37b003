/* The stops in force, and what each covers. */
#include "daemon/core/stops/stops.h"

#include "base/log.h"
#include "base/mem.h"
#include "daemon/core/broker/broker.h"
#include "daemon/core/events.h"
#include "daemon/core/stops/hold.h"
#include "daemon/store/stops.h"

#include <stdlib.h>
#include <string.h>

struct bell stops_changed;

static json_t *stops;

static bool is_kind(const json_t *stop, const char *kind)
{
    return strcmp(json_text_at(stop, "kind", ""), kind) == 0;
}

static void remove_at(size_t index)
{
    store_delete_stop(json_text_at(json_array_get(stops, index), "id", ""));
    json_array_remove(stops, index);
}

/* An id is never used again, so a box's stop is of no use once the box has left no record. */
static void forget_orphans(void)
{
    for (size_t i = json_array_size(stops); i-- > 0;) {
        const json_t *stop = json_array_get(stops, i);
        if (!is_kind(stop, "box"))
            continue;
        AUTO_BOX struct box *box = box_find_by_id(json_text_at(stop, "name", ""));
        if (!box)
            remove_at(i);
    }
}

void stops_start(void)
{
    stops = store_get_stops();
    if (stops)
        return;
    log_line("cannot read the stops in state/state.db, so leaving rather than ignoring them");
    _Exit(EXIT_FAILURE);
}

const json_t *stops_in_force(void)
{
    forget_orphans();
    return stops;
}

static bool names(const json_t *stop, const json_t *settings)
{
    const char *member = is_kind(stop, "box") ? "id" : json_text_at(stop, "kind", "");
    return !is_kind(stop, "tool") && stop_is_for(stop, json_text_at(settings, "principal", "")) &&
           json_equal(json_object_get(stop, "name"), json_object_get(settings, member));
}

/* A tool server's box is the broker's own, but works and holds secrets for one client. */
static bool covers(const json_t *stop, const json_t *settings)
{
    const char *id = broker_client_of(settings);
    const struct box *client = id ? box_find_live(id) : NULL;
    return names(stop, settings) || (client && names(stop, client->settings));
}

static bool covers_parent(const json_t *stop, const json_t *settings)
{
    return is_kind(stop, "box") &&
           json_equal(json_object_get(stop, "name"), json_object_get(settings, "parent"));
}

bool stop_covers_box(const json_t *stop, const struct box *box)
{
    return covers(stop, box->settings) || (!box->created && covers_parent(stop, box->settings));
}

static bool covers_tool(const json_t *stop, const char *tool)
{
    struct slice name = slice_str(json_text_at(stop, "name", "")), rest = slice_str(tool), server;
    slice_split(&rest, '.', &server);
    AUTO_FREE char *all = mem_format("%.*s.*", (int)server.len, (const char *)server.ptr);
    return is_kind(stop, "tool") && (slice_equals(name, tool) || slice_equals(name, all) ||
                                     slice_equals(server, json_text_at(stop, "name", "")));
}

static int refuse(const json_t *stop, struct err *e)
{
    AUTO_FREE char *cause = stop_explain(stop);
    err_set(e, &ERR_STOPPED, "%s", cause);
    return err_remedy(e, "Whoever made the stop can lift it with `hutch unstop %s`.",
                      json_text_at(stop, "id", ""));
}

int stop_check_tool(const struct box *box, const char *tool, struct err *e)
{
    for (size_t i = 0; i < json_array_size(stops); i++) {
        const json_t *stop = json_array_get(stops, i);
        if (stop_covers_box(stop, box) ||
            (stop_is_for(stop, box->principal) && covers_tool(stop, tool)))
            return refuse(stop, e);
    }
    return 0;
}

int stop_check_new_box(const json_t *settings, struct err *e)
{
    for (size_t i = 0; i < json_array_size(stops); i++) {
        const json_t *stop = json_array_get(stops, i);
        if (covers(stop, settings) || covers_parent(stop, settings))
            return refuse(stop, e);
    }
    return 0;
}

int stop_check_change(const struct caller *caller, const struct box *box, struct err *e)
{
    return caller->key && !box->reason && hold_is_owners(box) ? box_check_not_stopped(box, e) : 0;
}

/* The owner's counts before a key's. Then a freeze does, so that no other stop destroys what was
 * kept for inspection. */
static int rank_of(const json_t *stop)
{
    return !stop ? 0 : 1 + 2 * stop_is_owners(stop) + json_is_true(json_object_get(stop, "freeze"));
}

static const json_t *strongest_for(const struct box *box)
{
    const json_t *strongest = NULL;
    for (size_t i = 0; i < json_array_size(stops); i++) {
        const json_t *stop = json_array_get(stops, i);
        if (stop_covers_box(stop, box) && rank_of(stop) > rank_of(strongest))
            strongest = stop;
    }
    return strongest;
}

static void record(const json_t *stop, const char *type, const struct caller *lifter)
{
    const char *name = json_text_at(stop, "name", "");
    const char *maker = json_text_at(json_object_get(stop, "by"), "principal", "");
    AUTO_BOX struct box *box = is_kind(stop, "box") ? box_find_by_id(name) : NULL;
    const struct box scope = {.id = "",
                              .session = is_kind(stop, "session") ? name : "",
                              .workflow = is_kind(stop, "workflow") ? name : "",
                              .principal = json_text_at(stop, "principal", maker)};
    events_add(box ? box : &scope, type, SOURCE_HOST,
               json_pack("{s:O,s:O,s:s,s:O,s:s*,s:s}", "stop", json_object_get(stop, "id"), "kind",
                         json_object_get(stop, "kind"), "name", name, "freeze",
                         json_object_get(stop, "freeze"), "reason",
                         json_text_at(stop, "reason", NULL), "by",
                         lifter ? lifter->principal : maker));
}

/* The boxes are stopped even if that cannot be stored: it may be the only way to free the disk. */
static int follow(const json_t *changed, struct err *e)
{
    struct box *box;
    LIST_FOREACH (box, &live_boxes, link)
        if (stop_covers_box(changed, box))
            hold_follow(box, strongest_for(box));
    bell_ring(&stops_changed);
    return store_commit(e);
}

static bool have_same(const json_t *a, const json_t *b, const char *member)
{
    return json_equal(json_object_get(a, member), json_object_get(b, member));
}

static bool have_same_maker(const json_t *a, const json_t *b)
{
    return stop_is_owners(a) == stop_is_owners(b) &&
           (stop_is_owners(a) || have_same(a, b, "principal"));
}

int stop_make(json_t *stop, struct err *e)
{
    forget_orphans();
    size_t count = 0;
    for (size_t i = json_array_size(stops); i-- > 0;) {
        const json_t *other = json_array_get(stops, i);
        if (!have_same_maker(stop, other))
            continue;
        if (have_same(stop, other, "kind") && have_same(stop, other, "name") &&
            have_same(stop, other, "principal")) {
            json_object_set(stop, "id", json_object_get(other, "id"));
            remove_at(i);
        } else {
            count++;
        }
    }
    if (count >= (stop_is_owners(stop) ? STOPS_MAX_FOR_THE_OWNER : STOPS_MAX_FOR_A_PRINCIPAL)) {
        err_set(e, &ERR_LIMIT, "you have %zu stops in force, which is the most", count);
        return err_remedy(e, "Lift some that `hutch stops` lists, or remove their boxes.");
    }
    json_array_append(stops, stop);
    store_add_stop(stop);
    record(stop, "stop.made", NULL);
    return follow(stop, e);
}

json_t *stop_lift(const struct caller *caller, const char *id, struct err *e)
{
    size_t i = 0;
    while (i < json_array_size(stops) &&
           strcmp(json_text_at(json_array_get(stops, i), "id", ""), id) != 0)
        i++;
    AUTO_JSON json_t *stop = json_incref(json_array_get(stops, i));
    if (!stop || (caller->key && !stop_is_for(stop, caller->principal))) {
        err_set(e, &ERR_NOT_FOUND, "there is no stop '%.100s'", id);
        err_remedy(e, "List the stops in force with `hutch stops`.");
        return NULL;
    }
    if (caller->key && stop_is_owners(stop)) {
        err_set(e, &ERR_FORBIDDEN, "%s is the owner's stop, which a key cannot lift", id);
        err_remedy(e, "Ask the operator to lift it.");
        return NULL;
    }
    /* Unlike a stop, a lift is not acted on by a daemon that can store nothing. */
    if (store_commit(e) < 0)
        return NULL;
    remove_at(i);
    record(stop, "stop.lifted", caller);
    if (follow(stop, e) == 0)
        return json_incref(stop);
    /* No box has taken a step yet, so none has run. */
    json_array_insert(stops, i, stop);
    follow(stop, &(struct err){0});
    return NULL;
}
