/* What a new box's files start from. */
#include "daemon/core/box_request.h"

#include "daemon/core/images/images.h"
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

int box_request_resolve_image(struct box_request *request, const char *name, struct err *e)
{
    if (strcmp(name, "host") == 0)
        return 0;
    AUTO_JSON json_t *snapshot = snapshot_find(name, e);
    if (!snapshot) {
        AUTO_JSON json_t *image = image_find(name, e);
        box_request_set_image(request, image);
        return image ? 0 : -1;
    }
    box_request_set_image(request, json_object_get(snapshot, "image"));
    request->project = json_incref(json_object_get(snapshot, "project"));
    if (json_object_get(snapshot, "box"))
        box_request_set_origin(request, ORIGIN_SNAPSHOT, snapshot);
    return 0;
}
