/* The drive's routes, which the owner and boxes share but for where they start. */
#include "daemon/api/native/native.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/drive/drive.h"
#include "daemon/core/memory/intake.h"
#include "wire/door.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct call {
    struct drive_caller caller;
    json_t *manifest;
    bool admitted;
    int64_t turn;
    struct task timer; /* the connection's own alarm is the server's */
    struct drive_listing listing;
    struct drive_change *change;
};

static void call_free(void *work)
{
    struct call *call = work;
    drive_change_free(call->change);
    task_drop(&call->timer);
    json_decref(call->manifest);
    json_decref(call->listing.items);
    free(call->listing.after);
    free(call);
}

static void wake(void *task)
{
    task_wake(task);
}

/* A step: 1 once x->work is a call that may go ahead. */
static int admit(struct exchange *x, struct err *e)
{
    struct call *call = x->work;
    if (!call) {
        call = exchange_begin_work(x, sizeof *call, call_free);
        call->caller = (struct drive_caller){x->caller.principal, x->peer->box, NULL};
        call->turn = drive_caller_take_turn(&call->caller);
        task_init(&call->timer, wake, &x->peer->task);
    }
    if (call->admitted)
        return 1;
    int64_t wait = call->turn - clock_steady_ms();
    if (wait > 0) {
        task_wake_in(&call->timer, wait);
        return HANDLER_WAIT;
    }
    int fetched = manifest_fetch(&x->manifest, &x->peer->task, &call->manifest, e);
    call->caller.manifest = call->manifest;
    call->admitted = fetched > 0;
    return fetched;
}

static int reply_history(struct exchange *x, const char *path, uint64_t limit, struct err *e)
{
    const struct call *call = x->work;
    uint64_t after = 0;
    json_t *versions = exchange_number(x, "after", 0, INT64_MAX, &after, e) < 0
                           ? NULL
                           : drive_history(&call->caller, path, (int64_t)after, limit + 1, e);
    if (!versions)
        return -1;
    bool more = json_array_remove(versions, limit) == 0;
    AUTO_FREE char *next =
        mem_format("%" PRId64, json_integer_at(json_array_get(versions, limit - 1), "version"));
    return exchange_reply_page(x, versions, more ? next : NULL);
}

static int reply_listing(struct exchange *x, const char *prefix, uint64_t limit, struct err *e)
{
    struct call *call = x->work;
    struct drive_listing *listing = &call->listing;
    if (!listing->items) {
        const char *after = exchange_parameter(x, "after");
        *listing = (struct drive_listing){.prefix = prefix ? prefix : "",
                                          .limit = limit,
                                          .items = json_array(),
                                          .after = after ? mem_strdup(after) : NULL};
        if (exchange_flag(x, "all", &listing->with_removed, e) < 0)
            return -1;
    }
    if (!drive_list(&call->caller, listing)) {
        task_wake_in(&call->timer, 0);
        return HANDLER_WAIT;
    }
    /* The last path looked at may be one that the caller is not to know of. */
    const char *last = json_text_at(json_array_get(listing->items, limit - 1), "path", NULL);
    return exchange_reply_page(x, json_incref(listing->items), listing->more ? last : NULL);
}

static int list(struct exchange *x, const char *prefix, struct err *e)
{
    uint64_t limit;
    int admitted = exchange_page_size(x, &limit, e) < 0 ? -1 : admit(x, e);
    if (admitted <= 0)
        return admitted;
    if (x->peer->box)
        intake_note(x->peer->box, INTAKE_DRIVE);
    const char *path = exchange_parameter(x, "history");
    return path ? reply_history(x, path, limit, e) : reply_listing(x, prefix, limit, e);
}

static int list_files(struct exchange *x, struct err *e)
{
    return list(x, exchange_parameter(x, "prefix"), e);
}

static int read_file(struct exchange *x, struct err *e)
{
    if (!x->name || x->name[strlen(x->name) - 1] == '/')
        return list(x, x->name, e);
    uint64_t version = 0;
    int admitted = exchange_number(x, "version", 1, INT64_MAX, &version, e) < 0 ? -1 : admit(x, e);
    if (admitted <= 0)
        return admitted;
    const struct call *call = x->work;
    if (exchange_begins(x)) {
        x->fd = drive_open(&call->caller, x->name, (int64_t)version, e);
        if (x->fd >= 0 && x->peer->box)
            intake_note(x->peer->box, INTAKE_DRIVE);
    }
    return x->fd < 0 ? -1 : exchange_send_file(x, MEDIA_BYTES, e);
}

static int change_file(struct exchange *x, enum drive_change_kind kind, struct err *e)
{
    uint64_t wanted = (uint64_t)DRIVE_ANY_VERSION;
    int status = exchange_number(x, "if_version", 0, INT64_MAX, &wanted, e) < 0 ? -1 : admit(x, e);
    if (status <= 0)
        return status;
    struct call *call = x->work;
    if (exchange_begins(x))
        call->change =
            drive_change_begin(&call->caller, kind, x->name ? x->name : "", (int64_t)wanted, e);
    if (!call->change)
        return -1;
    for (struct slice bytes; (status = exchange_read_body(x, &bytes, e)) > 0;)
        if (drive_change_write(call->change, bytes, e) < 0)
            return -1;
    json_t *entry = NULL;
    if (status == 0 && x->body.done)
        status = drive_change_finish(call->change, &x->peer->task, &entry, e);
    return status <= 0 ? status : exchange_reply(x, kind == DRIVE_PUT ? 201 : 200, entry);
}

static int write_file(struct exchange *x, struct err *e)
{
    return change_file(x, DRIVE_PUT, e);
}

static int remove_file(struct exchange *x, struct err *e)
{
    bool purge = false;
    if (exchange_flag(x, "purge", &purge, e) < 0)
        return -1;
    return change_file(x, purge ? DRIVE_PURGE : DRIVE_REMOVE, e);
}

#define ROUTES_AT(top)                                                                             \
    {"GET", top, list_files, .parameters = "prefix history all limit after"},                      \
        {"GET", top "/{path}", read_file, .parameters = "version all limit after"},                \
        {"PUT", top "/{path}", write_file, "if_version", .body = BODY_STREAM},                     \
    {                                                                                              \
        "DELETE", top "/{path}", remove_file, .parameters = "if_version purge"                     \
    }

const struct route DRIVE_ROUTES[] = {ROUTES_AT("/v1/drive"), {0}};
const struct route DRIVE_ROUTES_IN_A_BOX[] = {ROUTES_AT(DOOR_DRIVE_PATH), {0}};
