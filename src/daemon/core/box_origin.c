/* What a new box's files start from. */
#include "daemon/core/box_request.h"

#include "daemon/core/images/images.h"
#include "daemon/core/snapshots/snapshots.h"

#include <stdio.h>
#include <string.h>

#pragma weak image_find

void box_request_set_image(struct box_request *request, json_t *image)
{
    request->image = json_incref(image);
    struct launch_image *beneath = &request->spec.image;
    snprintf(beneath->tree, sizeof beneath->tree, "%s", json_text_at(image, "tree", ""));
    beneath->on_host = json_is_true(json_object_get(image, "on_host"));
}

int box_request_resolve_image(struct box_request *request, const char *name, struct err *e)
{
    if (strcmp(name, "host") == 0)
        return 0;
    request->snapshot = snapshot_find(name, e);
    if (!request->snapshot) {
        AUTO_JSON json_t *image = image_find ? image_find(name, e) : NULL;
        box_request_set_image(request, image);
        return image ? 0 : -1;
    }
    box_request_set_image(request, json_object_get(request->snapshot, "image"));
    if (json_object_get(request->snapshot, "box")) {
        request->spec.origin = ORIGIN_SNAPSHOT;
        snprintf(request->spec.snapshot, sizeof request->spec.snapshot, "%s",
                 json_text_at(request->snapshot, "id", ""));
    }
    return 0;
}
