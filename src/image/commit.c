#include "base/clock.h"
#include "base/fd.h"
#include "image/difference.h"
#include "image/image.h"
#include "image/job.h"
#include "image/layer.h"
#include "wire/saved.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CREATED_BY = 2048 };

/* What holes and renamed directories may add to the size of a microVM's disk. */
#define BEYOND_THE_DISK GIB(16)

static int load_parent(const struct job *job, struct image *out, struct err *e)
{
    const json_t *id = json_object_get(job->request, "parent");
    if (id && !json_is_null(id))
        return image_load(&job->store, id, out, e);
    out->config = (struct config){.document = config_new(), .on_host = true};
    json_object_set_new(out->config.document, ON_HOST_KEY, json_string(ON_HOST_VALUE));
    return 0;
}

/* The difference is taken from the subject's own image, so it fits on no other. */
static int check_parent(const struct image *parent, const char *tree, bool *owners_lost,
                        struct err *e)
{
    size_t count = parent->manifest.layer_count;
    if (strcmp(tree, image_tree(parent, count, IMAGE_IDS_SINGLE).hex) == 0)
        *owners_lost = true;
    else if (strcmp(tree, image_tree(parent, count, IMAGE_IDS_ROOT).hex) != 0 &&
             (strcmp(tree, ON_HOST_VALUE) != 0 || !parent->config.on_host || count > 0))
        return err_set(e, &ERR_INVALID, "the parent is not the image that the box was made from");
    return 0;
}

static int pack_changes(struct packer *p, bool owners_lost, struct err *e)
{
    struct difference how = {.owners_lost = owners_lost};
    if (access(SUBJECT_LAYER, F_OK) < 0)
        return difference_pack(p, &how, e);
    AUTO_FD int fd =
        open(SUBJECT_LAYER "/" VM_DISK, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return err_sys(e, "open the microVM's disk");
    AUTO_EXT4 struct ext4 *disk =
        ext4_open(fd, (struct ext4_limits){LAYER_MAX_ENTRIES, HOURS(1)}, e);
    how.disk = disk;
    how.max_size = (uint64_t)st.st_size + BEYOND_THE_DISK;
    how.max_names = LAYER_MAX_ENTRIES;
    if (disk && difference_pack(p, &how, e) == 0)
        return 0;
    return e->kind == &ERR_TOO_LARGE
               ? err_remedy(e, "Remove some of the box's files, sparse ones first.")
               : -1;
}

/* Returns how many layers it has added: 0 or 1. */
static int add_layer(const struct store *store, struct image *image, struct err *e)
{
    char tree[sizeof(struct digest)] = "";
    if (readlink(SUBJECT_TREE, tree, sizeof tree - 1) < 0)
        return 0;
    bool owners_lost = store->ids == IMAGE_IDS_SINGLE;
    AUTO_BLOB struct blob_writer blob = {0};
    AUTO_PACKER struct packer packer = {
        .what = "packing the changes", .gzipped = &blob, .hashed = true};
    if (check_parent(image, tree, &owners_lost, e) < 0 || blob_begin(&blob, store, e) < 0 ||
        pack_changes(&packer, owners_lost, e) < 0)
        return -1;
    if (packer.size == 0)
        return 0;
    if (image->manifest.layer_count == MANIFEST_MAX_LAYERS) {
        err_set(e, &ERR_LIMIT, "an image can have at most %d layers", MANIFEST_MAX_LAYERS);
        return err_remedy(e, "Join some steps, or export the image as a tar and import that.");
    }
    struct descriptor *layer = &image->manifest.layers[image->manifest.layer_count++];
    if (packer_finish(&packer, e) < 0)
        return -1;
    *layer = (struct descriptor){.size = blob.size, .media_type = MEDIA_OCI_LAYER "+gzip"};
    struct digest diff_id = hasher_finish(&packer.hasher);
    json_t *rootfs = json_object_get(image->config.document, "rootfs");
    if (!json_is_array(json_object_get(rootfs, "diff_ids")))
        json_object_set_new(rootfs, "diff_ids", json_array());
    json_array_append_new(json_object_get(rootfs, "diff_ids"),
                          json_string(digest_text(&diff_id).text));
    return blob_finish(&blob, &layer->digest, e) < 0 ? -1 : 1;
}

/* Labels, ports and whatever else hutch does not use are inherited. */
static void replace_settings(struct config *config, json_t *given)
{
    json_t *old = json_object_get(config->document, "config"), *value;
    json_t *merged = json_is_object(old) ? json_copy(old) : json_object();
    const char *key;
    json_object_foreach (config->settings, key, value)
        json_object_del(merged, key);
    json_object_update(merged, given);
    json_object_set_new(config->document, "config", merged);
}

static void add_history(struct image *image, const json_t *request, bool has_layer)
{
    json_t *document = image->config.document, *history = json_object_get(document, "history");
    if (!json_is_array(history))
        json_object_set_new(document, "history", history = json_array());
    /* Other tools want an entry for each layer, if there are any entries. */
    size_t described = 0;
    for (size_t i = 0; i < json_array_size(history); i++)
        described += !json_is_true(json_object_get(json_array_get(history, i), "empty_layer"));
    for (; described + has_layer < image->manifest.layer_count; described++)
        json_array_append_new(history, json_object());
    struct timestamp now = clock_format(clock_wall_ms());
    const char *by = json_text_at(request, "created_by", "hutch");
    json_t *entry = json_pack("{s:s,s:o}", "created", now.text, "created_by",
                              json_lossy_cut(by, MAX_CREATED_BY));
    if (!has_layer)
        json_object_set_new(entry, "empty_layer", json_true());
    json_array_append_new(history, entry);
    json_object_set_new(document, "created", json_string(now.text));
}

json_t *job_commit(const struct job *job, struct err *e)
{
    json_t *given = json_object_get(job->request, "config");
    AUTO_JSON json_t *checked = config_settings(given, e);
    AUTO_IMAGE struct image parent = {0};
    AUTO_IMAGE struct image made = {0};
    int added =
        !checked || load_parent(job, &parent, e) < 0 ? -1 : add_layer(&job->store, &parent, e);
    if (added < 0)
        return NULL;
    if (json_is_object(given))
        replace_settings(&parent.config, given);
    add_history(&parent, job->request, added);
    AUTO_BUF struct buf text = {.max = 2 * (size_t)MANIFEST_MAX_SIZE};
    json_write(&text, parent.config.document);
    if (image_compose(&job->store, buf_slice(&text), &parent.manifest, &made, e) < 0)
        return NULL;
    return image_unpack(&job->store, &made, e);
}
