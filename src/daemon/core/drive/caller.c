#include "daemon/core/drive/caller.h"

#include "base/clock.h"
#include "daemon/core/events.h"

enum { CALLS_AT_ONCE = 500, MS_BETWEEN_CALLS = 20 };

static bool box_may(const struct box *box, enum drive_access access, const char *path)
{
    return !box || drive_allows(json_object_get(box->door.grants.policy, "drive"), access, path);
}

/* The principal who lacks the right, or NULL. */
static const char *find_unentitled(const struct drive_caller *caller, enum drive_access access,
                                   const char *path)
{
    const char *other =
        caller->box ? json_text_at(caller->box->door.grants.policy, "on_behalf_of", NULL) : NULL;
    if (!drive_principal_may(caller->manifest, caller->principal, access, path))
        return caller->principal;
    return other && !drive_principal_may(caller->manifest, other, access, path) ? other : NULL;
}

bool drive_caller_may(const struct drive_caller *caller, enum drive_access access, const char *path)
{
    return box_may(caller->box, access, path) && !find_unentitled(caller, access, path);
}

int drive_caller_check(const struct drive_caller *caller, enum drive_access access,
                       const char *path, struct err *e)
{
    if (drive_check_path(slice_str(path), e) < 0)
        return -1;
    if (drive_caller_may(caller, access, path))
        return 0;
    const char *verb = drive_access_name(access);
    drive_caller_record(caller, "drive.denied",
                        json_pack("{s:s,s:s}", "path", path, "access", verb));
    if (!box_may(caller->box, access, path)) {
        err_set(e, &ERR_DRIVE_DENIED, "this box may not %s '%.300s' on the drive", verb, path);
        return err_remedy(
            e,
            "Use a path that http://hutch.internal/self lists, or ask the operator to "
            "add it to `drive.%s` in the profile.",
            verb);
    }
    const char *principal = find_unentitled(caller, access, path);
    err_set(e, &ERR_DRIVE_DENIED, "the principal %s may not %s '%.300s' on the drive", principal,
            verb, path);
    return err_remedy(
        e, "Ask the operator to add it to `principals.%s.ceiling.drive.%s` in the manifest.",
        principal, verb);
}

int64_t drive_caller_take_turn(const struct drive_caller *caller)
{
    static json_t *paid_until; /* by box: when it would be done, had it kept to the pace */
    if (!caller->box)
        return 0;
    paid_until = paid_until ? paid_until : json_object();
    int64_t now = clock_steady_ms();
    const char *id;
    const json_t *time;
    void *next;
    json_object_foreach_safe(paid_until, next, id, time) if (json_integer_value(time) <= now)
        json_object_del(paid_until, id);
    int64_t owed = json_integer_at(paid_until, caller->box->id);
    int64_t until = (owed ? owed : now) + MS_BETWEEN_CALLS;
    json_object_set_new(paid_until, caller->box->id, json_integer(until));
    return until - (int64_t)CALLS_AT_ONCE * MS_BETWEEN_CALLS;
}

json_t *drive_caller_describe(const struct drive_caller *caller)
{
    const struct box *box = caller->box;
    return json_pack("{s:s,s:s?,s:s?,s:s?}", "principal", caller->principal, "box",
                     box ? box->id : NULL, "session", box ? box->session : NULL, "workflow",
                     box ? box->workflow : NULL);
}

void drive_caller_record(const struct drive_caller *caller, const char *type, json_t *data)
{
    if (caller->box)
        events_add(caller->box, type, SOURCE_HOST, data);
    else
        events_add_own(caller->principal, type, data);
}
