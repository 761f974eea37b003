/* What a new box's files start from. */
#include "daemon/core/box_request.h"

#include "daemon/core/images/images.h"
#include "daemon/core/snapshots/fit.h"
#include "daemon/core/snapshots/snapshots.h"

#include <stdio.h>
#include <string.h>

void box_request_set_image(struct box_request *request, json_t *image)
{
    request->image = json_incref(image);
    struct launch_image *beneath = &request->spec.image;
    snprintf(beneath->tree, sizeof beneath->tree, "%s", json_text_at(image, "tree", ""));
    beneath->on_host = json_is_true(json_object_get(image, "on_host"));
}

void box_request_set_origin(struct box_request *request, enum launch_origin origin,
                            json_t *snapshot)
{
    request->snapshot = json_incref(snapshot);
    request->spec.origin = origin;
    snprintf(request->spec.snapshot, sizeof request->spec.snapshot, "%s",
             json_text_at(snapshot, "id", ""));
    snapshot_hold(request->spec.snapshot);
}

int box_request_check_store(const struct backend *backend, const char *done, struct err *e)
{
    if (!backend->find_image)
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "an image cannot be %s by hutch for boxes on %s", done,
            backend->where);
    return err_remedy(e, "Put it in a registry that the cluster can pull from, and give its "
                         "reference with --image.");
}

static int refuse_foreign(const json_t *snapshot, const struct backend *here, struct err *e)
{
    const struct backend *own = backend_of(snapshot);
    err_set(e, &ERR_CONFLICT,
            "the snapshot '%s' can only start a box on %s, and new ones are on %s",
            json_text_at(snapshot, "name", ""), own ? own->where : "another backend", here->where);
    return err_remedy(e, "It is kept. To use it, change the manifest's `backend` back.");
}

int box_request_resolve_image(struct box_request *request, const char *name, struct err *e)
{
    const struct backend *backend = request->backend;
    bool is_host = !name || strcmp(name, "host") == 0;
    if (is_host && !backend->find_image)
        return 0;
    AUTO_JSON json_t *snapshot = is_host ? NULL : snapshot_find(name, e);
    if (!snapshot) {
        AUTO_JSON json_t *image = backend->find_image
                                      ? backend->find_image(request->manifest, name, false, e)
                                      : image_find(name, e);
        box_request_set_image(request, image);
        return image ? 0 : -1;
    }
    if (backend_of(snapshot) != backend)
        return refuse_foreign(snapshot, backend, e);
    box_request_set_image(request, json_object_get(snapshot, "image"));
    request->project = json_incref(json_object_get(snapshot, "project"));
    if (snapshot_has_layer(snapshot))
        box_request_set_origin(request, ORIGIN_SNAPSHOT, snapshot);
    return 0;
}

bool box_request_resumes(const struct box_request *request)
{
    return !request->files_only && json_is_true(json_object_get(request->snapshot, "processes"));
}

int box_request_fit_origin(struct box_request *request, struct err *e)
{
    bool resumes = box_request_resumes(request);
    if (request->snapshot && fit_check(request->snapshot, request->settings, resumes, e) < 0)
        return -1;
    request->spec.with_memory = resumes;
    if (!resumes)
        return 0;
    json_object_set_new(request->settings, "resumed", json_true());
    /* A microVM's inputs are one of its disks. gVisor's must be given again. */
    if (request->spec.origin == ORIGIN_SNAPSHOT && request->spec.walls == WALLS_MICROVM)
        json_array_extend(json_object_get(request->settings, "mounts"),
                          json_object_get(request->snapshot, "inputs"));
    return 0;
}
