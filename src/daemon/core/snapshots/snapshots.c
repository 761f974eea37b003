/* Snapshots as data. */
#include "daemon/core/snapshots/snapshots.h"

#include "daemon/core/box.h"
#include "daemon/core/images/images.h"
#include "daemon/store/snapshots.h"

#include <string.h>

json_t *snapshot_find(const char *name_or_id, struct err *e)
{
    AUTO_JSON json_t *record = store_find_snapshot(name_or_id);
    if (json_object_get(record, "name") && strcmp(json_text_at(record, "state", ""), "ready") == 0)
        return json_incref(record);
    err_set(e, &ERR_NO_SNAPSHOT, "there is no snapshot '%.100s'", name_or_id);
    return NULL;
}

bool snapshot_has_name(const char *name)
{
    AUTO_JSON json_t *record = store_find_snapshot(name);
    return record;
}

static void note_use(json_t *used, const json_t *image, const char *kind, const char *user)
{
    if (json_text_at(image, "id", NULL))
        json_object_set_new(used, json_text_at(image, "id", ""), json_sprintf("%s %s", kind, user));
}

json_t *images_in_use(void)
{
    json_t *used = json_object();
    for (int64_t after = 0;;) {
        AUTO_JSON json_t *record = store_next_snapshot(&after);
        if (!record)
            break;
        note_use(used, json_object_get(record, "image"), "snapshot",
                 json_text_at(record, "name", json_text_at(record, "id", "")));
    }
    const struct box *box;
    LIST_FOREACH (box, &live_boxes, link)
        note_use(used, box->image, "box", box->id);
    return used;
}
