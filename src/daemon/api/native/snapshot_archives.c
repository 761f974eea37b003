/* A snapshot leaves as an image, and an image arrives as a snapshot. */
#include "daemon/api/native/snapshots.h"

#include "base/mem.h"
#include "daemon/api/native/image_transfer.h"
#include "daemon/core/events.h"
#include "daemon/core/images/images.h"
#include "daemon/core/snapshots/snapshots.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct export
{
    json_t *snapshot;
    struct image_work *commit; /* kept to the end, so that what it made is not collected */
    struct image_transfer *transfer;
    bool holds_snapshot;
};

static void let_go(struct export *export)
{
    if (export->holds_snapshot)
        snapshot_let_go(json_text_at(export->snapshot, "id", ""));
    export->holds_snapshot = false;
}

static void release_export(void *work)
{
    struct export *export = work;
    image_transfer_release(export->transfer);
    if (export->commit) {
        image_work_release(export->commit);
        let_go(export);
        images_collect();
    }
    json_decref(export->snapshot);
    free(export);
}

/* The configuration is the image's alone: nothing of the box's own environment goes out. */
static int begin_export(struct exchange *x, struct err *e)
{
    struct export *export = x->work = mem_zalloc(sizeof *export);
    x->release_work = release_export;
    export->snapshot = snapshot_find(x->name, e);
    if (!export->snapshot || !json_object_get(export->snapshot, "box"))
        return export->snapshot ? 0 : -1;
    const char *id = json_text_at(export->snapshot, "id", "");
    const json_t *image = json_object_get(export->snapshot, "image");
    json_t *config = json_object_get(image, "config");
    json_t *request =
        json_pack("{s:O?,s:o,s:s}", "parent", json_object_get(image, "id"), "config",
                  config ? json_incref(config) : json_object(), "created_by", "hutch snapshot");
    export->commit = image_work_start(IMAGE_COMMIT, (struct image_subject){.snapshot = id}, request,
                                      -1, &x->peer->task, e);
    export->holds_snapshot = export->commit;
    if (export->commit)
        snapshot_hold(id);
    return export->commit ? 0 : -1;
}

/* Images' names are stricter. NULL if even lower case does not make it one. */
static char *name_as_image(const json_t *snapshot)
{
    AUTO_FREE char *text = mem_strdup(json_text_at(snapshot, "name", ""));
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    struct image_name name;
    return image_name_parse(text, &name, &(struct err){0}) < 0 ? NULL : mem_strdup(name.text);
}

int api_export_snapshot(struct exchange *x, struct err *e)
{
    if (exchange_begins(x) && begin_export(x, e) < 0)
        return -1;
    struct export *export = x->work;
    if (!export->transfer) {
        const json_t *image = json_object_get(export->snapshot, "image");
        int outcome = export->commit ? image_work_outcome(export->commit, &image, e) : 1;
        if (outcome <= 0)
            return outcome;
        let_go(export);
        x->cursor = name_as_image(export->snapshot);
        export->transfer = image_transfer_export(x, json_text_at(image, "id", ""), x->cursor, e);
    }
    int status = export->transfer ? image_transfer_send(x, export->transfer, e) : -1;
    if (status == HANDLER_DONE)
        events_add_own(x->peer->principal, "snapshot.exported",
                       json_pack("{s:O}", "snapshot", json_object_get(export->snapshot, "name")));
    return status;
}

/* The archive's own, if it is fit and free. */
static char *name_in_archive(const json_t *image)
{
    const char *whole = json_text_at(image, "name", ""), *slash = strrchr(whole, '/');
    struct slice rest = slice_str(slash ? slash + 1 : whole), word;
    slice_split(&rest, ':', &word);
    char *name = slice_dup(word);
    if (name && snapshot_check_name(name, &(struct err){0}) < 0)
        mem_drop(&name);
    return name;
}

int api_import_snapshot(struct exchange *x, struct err *e)
{
    const char *given = exchange_parameter(x, "name");
    if (exchange_begins(x)) {
        if (given && snapshot_check_name(given, e) < 0)
            return -1;
        x->work = image_transfer_import(x, e);
        x->release_work = image_transfer_release;
    }
    const json_t *image = NULL;
    int outcome = x->work ? image_transfer_receive(x, x->work, &image, e) : -1;
    if (outcome <= 0)
        return outcome;
    AUTO_FREE char *own = given ? NULL : name_in_archive(image);
    AUTO_JSON json_t *snapshot = snapshot_draft(given ? given : own, e);
    if (!snapshot)
        return -1;
    json_object_set_new(snapshot, "image", json_deep_copy(image));
    json_object_del(json_object_get(snapshot, "image"), "name");
    snapshot_save(snapshot, "ready");
    events_add_own(x->peer->principal, "snapshot.imported",
                   json_pack("{s:O}", "snapshot", json_object_get(snapshot, "name")));
    return store_commit(e) < 0 ? -1 : exchange_reply(x, 201, snapshot_describe(snapshot));
}
