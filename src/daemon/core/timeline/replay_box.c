#include "daemon/core/timeline/replay.h"

#include "base/mem.h"
#include "daemon/core/door/vault.h"
#include "daemon/core/fields.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/core/timeline/journal.h"
#include "daemon/store/store.h"
#include "policy/fork.h"

#include <string.h>

/* The journal's `start`, or an empty object. */
static json_t *read_start(const struct box *original, struct err *e)
{
    AUTO_JSON json_t *names = journal_list(original);
    const char *first = json_string_value(json_array_get(names, 0));
    AUTO_JSON json_t *step = NULL;
    if (!journal_is_kept(original) || (!first && store_last_process(original->id))) {
        err_set(e, &ERR_UNSUPPORTED, "nothing was kept from which to replay box %s", original->id);
        err_remedy(e,
                   "Nothing is for a box of `hutch run` without -d, for one from an older hutch, "
                   "or where the manifest or the request says `replay: false`.");
        return NULL;
    }
    if (first && vault_get(first, &step, e) < 0)
        return NULL;
    return strcmp(json_text_at(step, "kind", ""), "start") == 0 ? json_incref(step) : json_object();
}

static int choose_origin(const struct fields *f, const struct box *original, const json_t *start,
                         json_t *body, struct err *e)
{
    const char *snapshot = json_text_at(start, "snapshot", NULL);
    if (fields_get(f, "image"))
        return 0;
    if (json_text_at(original->settings, "parent", NULL)) {
        err_set(e, &ERR_UNSUPPORTED,
                "box %s is a fork, and the files that it began with are not kept", original->id);
        return err_remedy(e, "Give --image SNAPSHOT, with one of its parent from before the fork.");
    }
    if (json_object_get(original->settings, "project") && !snapshot && !fields_get(f, "project")) {
        err_set(e, &ERR_UNSUPPORTED, "box %s began with a project, of which no copy is kept",
                original->id);
        return err_remedy(e, "Give --project DIR, with the directory as it was then.");
    }
    AUTO_JSON json_t *found = snapshot ? snapshot_find(snapshot, e) : NULL;
    if (snapshot && !found) {
        err_set(e, &ERR_NO_SNAPSHOT, "the snapshot that box %s began with is gone", original->id);
        return err_remedy(e, "Give --image, with another to start from.");
    }
    /* By id, since a name may have moved on. */
    json_object_set_new(
        body, "image",
        json_string(snapshot ? snapshot : json_text_at(original->image, "id", "host")));
    json_object_set(body, "files_only", json_object_get(start, "files_only"));
    return 0;
}

static json_t *compose(const struct fields *f, const struct box *original, struct err *e)
{
    AUTO_JSON json_t *start = read_start(original, e);
    AUTO_JSON json_t *body = box_recall_settings(original);
    if (!start || choose_origin(f, original, start, body, e) < 0)
        return NULL;
    static const char *const given[] = {"image", "mounts", "project", "project_name"};
    for (size_t i = 0; i < ARRAY_LEN(given); i++)
        if (fields_get(f, given[i]))
            json_object_set(body, given[i], (json_t *)fields_get(f, given[i]));
    static const char *const dropped[] = {"persistent", "idle", "keep_paused", "pause_at_expiry",
                                          "labels"};
    for (size_t i = 0; i < ARRAY_LEN(dropped); i++)
        json_object_del(body, dropped[i]);
    json_object_set(body, "env", json_object_get(start, "env"));
    json_object_set_new(body, "ephemeral", json_true());
    return json_incref(body);
}

/* What restricted the original still holds, and nothing that it was granted does. The door's own
 * service turns such a box away by its `replay_of`. */
static int shut_door(const struct box *original, const json_t *manifest,
                     struct box_request *request, struct err *e)
{
    AUTO_JSON json_t *none = json_array();
    AUTO_JSON json_t *policy = json_deep_copy(original->door.grants.policy);
    json_array_clear(json_object_get(policy, "ask"));
    json_object_del(policy, "servers");
    /* A fork would draw on its parent's budget. This box has one of its own, of the same size. */
    AUTO_JSON json_t *settings = json_copy(request->settings);
    json_object_set(settings, "budget", json_object_get(policy, "budget"));
    const struct policy_inputs inputs = {
        .manifest = manifest, .box = settings, .allow = none, .secrets = none};
    request->grants.policy = policy_fork(policy, &inputs, e);
    AUTO_JSON json_t *nothing = json_object();
    return grants_complete(&(struct grants){0}, nothing, &request->grants, e);
}

static int read_request(const struct fields *f, const struct box *original, const json_t *manifest,
                        struct box_request *request, struct err *e)
{
    AUTO_JSON json_t *body = compose(f, original, e);
    if (!body || box_request_read(body, original->principal, request, e) < 0)
        return -1;
    if (!fields_get(f, "image"))
        json_object_set(request->settings, "image", json_object_get(original->settings, "image"));
    json_object_set_new(request->settings, "replay_of", json_string(original->id));
    request->spec.limits.cpus_required = original->cpus_required;
    request->spec.limits.memory_required = original->memory_required;
    request->digest = box_request_digest(f->object);
    return shut_door(original, manifest, request, e);
}

struct box_request *replay_box_request(const json_t *body, const json_t *manifest,
                                       const struct caller *caller, struct err *e)
{
    struct fields f = fields_of(
        body, "", caller->key ? "replay_of" : "replay_of image mounts project project_name", e);
    const char *id = NULL;
    fields_string(&f, "replay_of", 255, &id);
    AUTO_BOX struct box *original = fields_finish(&f) < 0 ? NULL : caller_find_box(caller, id, e);
    if (!original || box_check_not_stopped(original, e) < 0)
        return NULL;
    struct box_request *request = box_request_new(NULL);
    box_request_place(request, manifest);
    if (read_request(&f, original, manifest, request, e) < 0) {
        box_request_free(request);
        return NULL;
    }
    if (caller->key)
        json_object_set_new(request->settings, "key", json_string(caller->key->id));
    return request;
}
