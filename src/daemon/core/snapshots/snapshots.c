/* Snapshots as data. */
#include "daemon/core/snapshots/snapshots.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "daemon/core/box.h"
#include "daemon/core/images/images.h"
#include "daemon/store/snapshots.h"

#include <ctype.h>
#include <string.h>

json_t *snapshot_find(const char *name_or_id, struct err *e)
{
    AUTO_JSON json_t *record = store_find_snapshot(name_or_id);
    if (snapshot_is_listed(record))
        return json_incref(record);
    err_set(e, &ERR_NO_SNAPSHOT, "there is no snapshot '%.100s'", name_or_id);
    return NULL;
}

int snapshot_check_name(const char *prefix, const char *name, struct err *e)
{
    bool valid = isalnum((unsigned char)*name) && strlen(name) <= SNAPSHOT_MAX_NAME;
    for (const char *next = name; valid && *next; next++)
        valid = isalnum((unsigned char)*next) || strchr("_.-", *next);
    if (!valid) {
        err_set(e, &ERR_INVALID, "'%.100s' cannot be the name of a snapshot", name);
        return err_remedy(e,
                          "Use 1 to %d letters, digits, '_', '.' and '-', starting with a letter "
                          "or a digit.",
                          SNAPSHOT_MAX_NAME);
    }
    AUTO_FREE char *whole = mem_format("%s%s", prefix, name);
    AUTO_JSON json_t *other = store_find_snapshot(whole);
    if (other) {
        err_set(e, &ERR_CONFLICT, "there is a snapshot '%s' already", name);
        return err_remedy(e, "Choose another name, or run `hutch snapshots rm %s`.", name);
    }
    if (!image_name_is_taken(whole))
        return 0;
    err_set(e, &ERR_CONFLICT, "'%s' is the name of an image", name);
    return err_remedy(e, "Choose another: --image takes both, so they cannot share a name.");
}

json_t *snapshot_draft(const char *prefix, const char *name, struct err *e)
{
    char id[SNAPSHOT_ID_SIZE];
    random_hex(id, sizeof id);
    AUTO_FREE char *whole = mem_format("%s%s%s", prefix, name ? name : "snap-", name ? "" : id);
    if (name && snapshot_check_name(prefix, name, e) < 0)
        return NULL;
    if (store_count_snapshots() >= SNAPSHOTS_MAX) {
        err_set(e, &ERR_LIMIT, "there are %d snapshots, which is the most", SNAPSHOTS_MAX);
        err_remedy(e, "Remove some with `hutch snapshots rm`.");
        return NULL;
    }
    return json_pack("{s:s,s:s,s:I}", "id", id, "name", whole, "created_at",
                     (json_int_t)clock_wall_ms());
}

void snapshot_save(json_t *snapshot, const char *state)
{
    json_object_set_new(snapshot, "state", json_string(state));
    store_put_snapshot(json_text_at(snapshot, "id", ""), json_text_at(snapshot, "name", NULL),
                       snapshot);
}

json_t *snapshot_describe(const json_t *snapshot)
{
    const json_t *image = json_object_get(snapshot, "image");
    bool is_imported = !snapshot_has_layer(snapshot);
    json_t *described =
        json_pack("{s:O,s:O,s:O?,s:O?,s:O?,s:b,s:O?,s:O?,s:b,s:O?,s:b,s:I,s:s}", "id",
                  json_object_get(snapshot, "id"), "name", json_object_get(snapshot, "name"), "box",
                  json_object_get(snapshot, "box"), "image", json_object_get(snapshot, "base"),
                  "image_id", json_object_get(image, "id"), "on_host",
                  !image || json_is_true(json_object_get(image, "on_host")), "storage",
                  json_object_get(snapshot, "storage"), "size",
                  json_object_get(is_imported ? image : snapshot, "size"), "processes",
                  json_is_true(json_object_get(snapshot, "processes")), "isolation",
                  json_object_get(snapshot, "isolation"), "emulated",
                  json_is_true(json_object_get(snapshot, "emulated")), "memory_size",
                  (json_int_t)json_integer_at(snapshot, "memory_size"), "created_at",
                  clock_format(json_integer_at(snapshot, "created_at")).text);
    json_object_set(described, "backend", json_object_get(snapshot, "backend"));
    return described;
}

bool snapshot_has_layer(const json_t *snapshot)
{
    return json_object_get(snapshot, "isolation");
}

bool snapshot_is_listed(const json_t *snapshot)
{
    return json_object_get(snapshot, "name") &&
           strcmp(json_text_at(snapshot, "state", ""), "ready") == 0;
}

static void note_use(json_t *used, const json_t *image, const char *kind, const char *user)
{
    if (json_text_at(image, "id", NULL) && !json_object_get(image, "is_reference"))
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
