#include "daemon/core/access/caller.h"

#include "base/mem.h"
#include "daemon/core/box.h"
#include "daemon/core/images/images.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/store/images.h"
#include "daemon/store/snapshots.h"
#include "daemon/store/store.h"

#include <string.h>

/* So that one cannot use up those of all, which forks need too. */
enum { SNAPSHOTS_OF_A_PRINCIPAL = 128 };

const char *owner_principal;

const char *caller_scope(const struct caller *caller)
{
    return caller->key ? caller->principal : NULL;
}

bool caller_sees_box(const struct caller *caller, const struct box *box)
{
    return !caller->key || strcmp(box->principal, caller->principal) == 0;
}

struct box *caller_find_box(const struct caller *caller, const char *id_or_name, struct err *e)
{
    AUTO_BOX struct box *box = box_find_by_id(id_or_name);
    if (box && caller_sees_box(caller, box))
        return box_reference(box);
    AUTO_JSON json_t *record = store_find_box_by_name(id_or_name, caller->principal, !caller->key);
    if (record)
        return box_from_record(record);
    err_set(e, &ERR_NO_BOX, "there is no box '%.100s'", id_or_name);
    return NULL;
}

static char *prefix_of(const struct caller *caller)
{
    bool is_owners = strcmp(caller->principal, owner_principal) == 0;
    return is_owners ? mem_strdup("") : mem_format("%s~", caller->principal);
}

json_t *caller_draft_snapshot(const struct caller *caller, const char *name, struct err *e)
{
    AUTO_FREE char *prefix = prefix_of(caller);
    if (*prefix && store_count_snapshots_starting(prefix) >= SNAPSHOTS_OF_A_PRINCIPAL) {
        err_set(e, &ERR_LIMIT, "a principal can have %d snapshots", SNAPSHOTS_OF_A_PRINCIPAL);
        err_remedy(e, "Remove some with `hutch snapshots rm`.");
        return NULL;
    }
    return snapshot_draft(prefix, name, e);
}

bool caller_sees_snapshot(const struct caller *caller, const json_t *snapshot)
{
    AUTO_FREE char *prefix = prefix_of(caller);
    struct slice name = slice_str(json_text_at(snapshot, "name", ""));
    return !caller->key || (slice_skip(&name, prefix) && !memchr(name.ptr, '~', name.len));
}

json_t *caller_find_snapshot(const struct caller *caller, const char *name_or_id, struct err *e)
{
    AUTO_FREE char *prefix = prefix_of(caller);
    AUTO_FREE char *own_name = mem_format("%s%s", prefix, name_or_id);
    AUTO_JSON json_t *snapshot = snapshot_find(own_name, e);
    if (!snapshot)
        snapshot = snapshot_find(name_or_id, e);
    if (snapshot && caller_sees_snapshot(caller, snapshot))
        return json_incref(snapshot);
    err_set(e, &ERR_NO_SNAPSHOT, "there is no snapshot '%.100s'", name_or_id);
    return NULL;
}

/* One without a name is a step of a build, or a snapshot's files. */
bool caller_sees_image(const struct caller *caller, const json_t *image)
{
    if (!caller->key || caller->key->is_local)
        return true;
    AUTO_JSON json_t *names = store_image_names(json_text_at(image, "id", ""));
    return json_array_size(names) > 0 && !json_is_true(json_object_get(image, "on_host"));
}

json_t *caller_resolve_image(const struct caller *caller, const json_t *manifest, const char *name,
                             struct err *e)
{
    if (strcmp(name, "host") == 0) {
        if (!caller->key || caller->key->is_local)
            return json_string(name);
        err_set(e, &ERR_FORBIDDEN, "a key can use the image `host` only if its profile names it");
        err_remedy(e, "Use one that `hutch image ls` lists, or ask the operator.");
        return NULL;
    }
    AUTO_JSON json_t *snapshot = caller_find_snapshot(caller, name, e);
    if (snapshot)
        return json_incref(json_object_get(snapshot, "name"));
    AUTO_JSON json_t *strangers = snapshot_find(name, e);
    const struct backend *backend = backend_chosen(manifest);
    if (backend->find_image) {
        /* The same answer for another's snapshot as for no snapshot: its name is a reference. */
        bool is_stranger = caller->key && !caller->key->is_local;
        AUTO_JSON json_t *offered = backend->find_image(manifest, name, is_stranger, e);
        if (!offered || !strangers)
            return offered ? json_string(name) : NULL;
    }
    AUTO_JSON json_t *image = strangers ? NULL : image_find(name, e);
    if (image && caller_sees_image(caller, image))
        return json_string(name);
    err_set(e, &ERR_NO_IMAGE, "there is no image or snapshot '%.200s'", name);
    err_remedy(e, "Use one that `hutch image ls` lists, or ask the operator to pull or build it.");
    return NULL;
}
