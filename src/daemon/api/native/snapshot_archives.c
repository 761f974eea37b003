/* A snapshot leaves as an image, and an image arrives as a snapshot. Memory travels beside it. */
#include "daemon/api/native/snapshots.h"

#include "base/mem.h"
#include "daemon/api/native/image_transfer.h"
#include "daemon/api/native/images.h"
#include "daemon/core/events.h"
#include "daemon/core/images/images.h"
#include "daemon/core/snapshots/passport.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/tier/machine.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct export
{
    json_t *snapshot;
    struct image_work *commit; /* kept to the end, so that what it made is not collected */
    struct image_transfer *transfer;
    bool holds_snapshot, with_memory;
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
    struct export *export = exchange_begin_work(x, sizeof *export, release_export);
    bool files_only = false;
    if (exchange_flag(x, "files_only", &files_only, e) < 0)
        return -1;
    export->snapshot = snapshot_find(x->name, e);
    if (!export->snapshot || !snapshot_has_layer(export->snapshot))
        return export->snapshot ? 0 : -1;
    const struct backend *backend = backend_of(export->snapshot);
    if (!backend || backend->find_image) {
        err_set(e, &ERR_UNSUPPORTED,
                "a snapshot of a box on %s cannot be exported: its image is not here",
                backend ? backend->where : "another backend");
        return err_remedy(e, "Make a box from it, and fetch its files with `hutch cp`.");
    }
    export->with_memory = !files_only &&
                          json_is_true(json_object_get(export->snapshot, "processes")) &&
                          strcmp(exchange_parameter(x, "format") ?: "oci", "oci") == 0;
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
        if (!export->with_memory)
            let_go(export);
        x->cursor = name_as_image(export->snapshot);
        export->transfer = image_transfer_export(x, json_text_at(image, "id", ""), x->cursor,
                                                 export->with_memory ? export->snapshot : NULL, e);
    }
    int status = export->transfer ? image_transfer_send(x, export->transfer, e) : -1;
    if (status == HANDLER_DONE)
        events_add_own(x->caller.principal, "snapshot.exported",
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
    if (name && snapshot_check_name("", name, &(struct err){0}) < 0)
        mem_drop(&name);
    return name;
}

struct import {
    json_t *snapshot; /* stored from the start, so that a crash leaves no files behind */
    struct image_transfer *transfer;
    struct chore *admission;
};

static void release_import(void *work)
{
    struct import *import = work;
    chore_release(import->admission);
    image_transfer_release(import->transfer);
    if (import->snapshot && !snapshot_is_listed(import->snapshot))
        snapshot_remove(import->snapshot, NULL);
    else if (import->admission)
        images_collect(); /* a microVM's own layer is in its disk */
    json_decref(import->snapshot);
    free(import);
}

static int begin_import(struct exchange *x, struct err *e)
{
    struct import *import = exchange_begin_work(x, sizeof *import, release_import);
    bool files_only = false;
    if (exchange_flag(x, "files_only", &files_only, e) < 0 ||
        !(import->snapshot = snapshot_draft("", exchange_parameter(x, "name"), e)))
        return -1;
    snapshot_save(import->snapshot, "importing");
    if (store_commit(e) < 0)
        return -1;
    import->transfer =
        image_transfer_import(x, files_only ? NULL : json_text_at(import->snapshot, "id", ""), e);
    return import->transfer ? 0 : -1;
}

/* As image_work_outcome(). */
static int admit(struct exchange *x, struct import *import, const json_t *image, struct err *e)
{
    const json_t *passport = json_object_get(image, "memory");
    if (!passport)
        return 1;
    if (!import->admission) {
        if (passport_read(passport, import->snapshot, e) < 0)
            return -1;
        import->admission = chore_admit_snapshot(
            json_text_at(import->snapshot, "id", ""), json_text_at(image, "tree", ""),
            json_is_true(json_object_get(image, "on_host")), &x->peer->task);
    }
    if (import->admission->outcome < 0)
        *e = import->admission->failure;
    json_object_update(import->snapshot, import->admission->facts);
    return import->admission->outcome;
}

int api_import_snapshot(struct exchange *x, struct err *e)
{
    int usable = api_await_use_of_store(x, "imported", e);
    if (usable <= 0)
        return usable;
    if (exchange_begins(x) && begin_import(x, e) < 0)
        return -1;
    struct import *import = x->work;
    const json_t *image = NULL;
    int outcome = image_transfer_receive(x, import->transfer, &image, e);
    if (outcome > 0)
        outcome = admit(x, import, image, e);
    if (outcome <= 0)
        return outcome;
    json_t *snapshot = import->snapshot, *beneath = json_deep_copy(image);
    AUTO_FREE char *own = exchange_parameter(x, "name") ? NULL : name_in_archive(image);
    if (own)
        json_object_set_new(snapshot, "name", json_string(own));
    json_object_del(beneath, "name");
    json_object_del(beneath, "memory");
    json_object_set_new(snapshot, "image", beneath);
    snapshot_save(snapshot, "ready");
    events_add_own(x->caller.principal, "snapshot.imported",
                   json_pack("{s:O}", "snapshot", json_object_get(snapshot, "name")));
    return store_commit(e) < 0 ? -1 : exchange_reply(x, 201, snapshot_describe(snapshot));
}
