#include "base/blame.h"
#include "base/fd.h"
#include "image/blob.h"
#include "image/draft.h"
#include "image/image.h"
#include "image/job.h"
#include "image/layer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* After this many bytes of files, the layers so far get a tree of their own, which other images can
 * start from. For fewer, its directories would cost more than sharing could save. */
#define WORTH_SHARING MIB(4)

static int apply_blob(struct layer_target *target, const struct image *image, size_t index,
                      uint64_t *allowed, struct err *e)
{
    const struct descriptor *layer = &image->manifest.layers[index];
    AUTO_FD int fd = blob_open(target->store, &layer->digest, e);
    if (fd < 0)
        return -1;
    if (!blob_exists(target->store, &layer->digest, layer->size))
        return err_set(e, &ERR_BAD_IMAGE, "it has not the size that the manifest states");
    char what[64];
    snprintf(what, sizeof what, "unpacking layer %zu of %zu", index + 1,
             image->manifest.layer_count);
    struct inflow_options options = {.what = what, .size = layer->size, .hashed = true};
    options.allowed = allowed;
    AUTO_INFLOW struct inflow *in = inflow_open(fd, &options, e);
    AUTO_MEMBERS struct members members = {0};
    struct inflow_sums sums;
    if (!in || members_open(&members, in, e) < 0 || layer_apply(target, &members, e) < 0 ||
        inflow_finish(in, &sums, e) < 0) {
        if (e->kind == &ERR_BAD_IMAGE && !blob_is_intact(fd, &layer->digest))
            return blob_damaged(target->store, &layer->digest, e);
        return -1;
    }
    if (!digest_matches(&sums.given, &layer->digest))
        return blob_damaged(target->store, &layer->digest, e);
    if (!digest_matches(&sums.plain, &image->config.diff_ids[index]))
        return err_set(e, &ERR_BAD_IMAGE,
                       "wrong digest: its diff_id is sha256:%s, but it holds sha256:%s",
                       image->config.diff_ids[index].hex, sums.plain.hex);
    return 0;
}

static uint64_t stored_size(const struct manifest *manifest)
{
    uint64_t size = 0;
    for (size_t i = 0; i < manifest->layer_count; i++)
        size += manifest->layers[i].size;
    return size;
}

static int make_tree(const struct store *store, const struct image *image, struct err *e)
{
    size_t count = image->manifest.layer_count, done = count;
    struct digest tree = image_tree(image, done, store->ids);
    if (tree_exists(store, &tree))
        return 0;
    while (done > 0 && !tree_exists(store, &tree))
        tree = image_tree(image, --done, store->ids);
    uint64_t allowed = inflow_allowance(stored_size(&image->manifest));
    struct layer_target target = {.store = store,
                                  .on_host = image->config.on_host,
                                  .entries = LAYER_MAX_ENTRIES,
                                  .bytes = allowed};
    do {
        AUTO_DRAFT struct draft draft = {0};
        if (draft_begin(&draft, store, done ? &tree : NULL, e) < 0)
            return -1;
        target.top_fd = draft.fd;
        for (uint64_t start = target.bytes; done < count && start - target.bytes < WORTH_SHARING;
             done++)
            if (apply_blob(&target, image, done, &allowed, e) < 0)
                return err_blame(e, "layer %zu of %zu", done + 1, count);
        tree = image_tree(image, done, store->ids);
        if (draft_keep(&draft, &tree, e) < 0)
            return -1;
    } while (done < count);
    return 0;
}

/* Null unless it looks like a time. */
static json_t *creation_time(const json_t *config)
{
    const char *text = json_plain_text(json_object_get(config, "created"));
    size_t len = text ? strlen(text) : 0;
    bool is_time = len >= 20 && len <= 40 && strspn(text, "0123456789-+:.TZ") == len;
    return is_time ? json_string(text) : json_null();
}

json_t *image_unpack(const struct store *store, const struct image *image, struct err *e)
{
    if (make_tree(store, image, e) < 0)
        return NULL;
    size_t count = image->manifest.layer_count;
    struct digest tree = image_tree(image, count, store->ids);
    return json_pack("{s:s,s:s,s:b,s:I,s:I,s:o,s:O}", "id", digest_text(&image->id).text, "tree",
                     tree.hex, "on_host", image->config.on_host, "size",
                     (json_int_t)tree_size(store, &tree), "layers", (json_int_t)count, "created",
                     creation_time(image->config.document), "config", image->config.settings);
}

json_t *job_unpack(const struct job *job, struct err *e)
{
    AUTO_IMAGE struct image image = {0};
    if (image_load(&job->store, json_object_get(job->request, "id"), &image, e) < 0)
        return NULL;
    return image_unpack(&job->store, &image, e);
}
