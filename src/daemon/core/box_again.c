/* What it takes to make a box again, or another like it. Its environment and its main command may
 * hold secrets, so they are kept sealed. */
#include "daemon/core/box.h"

#include "base/mem.h"
#include "daemon/core/door/vault.h"
#include "daemon/core/timeline/journal.h"

static char *sealed_name(const struct box *box)
{
    return mem_format("request/%s", box->id);
}

int box_keep_request(const struct box *box, const struct box_request *request, struct err *e)
{
    AUTO_FREE char *name = sealed_name(box);
    journal_begin(box, request);
    return json_object_size(request->kept) ? vault_put(name, request->kept, e) : 0;
}

void box_shred_request(const struct box *box)
{
    AUTO_FREE char *name = sealed_name(box);
    vault_delete(name);
}

static void copy_members(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_get(from, *keys))
            json_object_set_new(to, *keys, json_deep_copy(json_object_get(from, *keys)));
}

json_t *box_recall_settings(const struct box *box)
{
    json_t *body = json_object();
    copy_members(body, box->settings,
                 (const char *const[]){"image", "isolation", "session", "workflow", "labels",
                                       "root", "limits", "persistent", "idle", "keep_paused",
                                       "pause_at_expiry", "at_home", "as_built", "record",
                                       "project_name", "nesting", NULL});
    json_object_set_new(body, "emulate", json_boolean(box_has_setting(box, "emulated")));
    return body;
}

json_t *box_recall_request(const struct box *box, struct err *e)
{
    AUTO_FREE char *name = sealed_name(box);
    AUTO_JSON json_t *kept = NULL;
    if (vault_get(name, &kept, e) < 0)
        return NULL;
    if (json_object_size(box->door.own_env) && !json_object_get(kept, "env")) {
        err_set(e, &ERR_UNSUPPORTED, "box %s was made by a hutch that did not keep its environment",
                box->id);
        err_remedy(e, "Take a snapshot, and make a new box with --image SNAPSHOT.");
        return NULL;
    }
    json_t *body = box_recall_settings(box);
    json_object_update(body, kept);
    return body;
}

struct box_request *box_request_like(const struct box *box, const char *id, const json_t *body,
                                     struct err *e)
{
    struct box_request *request = box_request_new(id);
    request->is_derived = true;
    request->backend = box_backend(box);
    request->project = json_incref(json_object_get(box->settings, "project"));
    box_request_set_image(request, box->image);
    if (box_request_read(body, box->principal, request, e) < 0) {
        box_request_free(request);
        return NULL;
    }
    copy_members(request->settings, box->settings, (const char *const[]){"mounts", NULL});
    request->spec.limits.cpus_required = box->cpus_required;
    request->spec.limits.memory_required = box->memory_required;
    return request;
}
