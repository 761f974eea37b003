#include "base/dir.h"
#include "base/fd.h"
#include "image/blob.h"
#include "image/draft.h"
#include "image/image.h"
#include "image/job.h"
#include "image/link.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { RESUMABLE_SECONDS = 24 * 3600 };

static int mark(const struct store *store, const json_t *id, json_t *kept, struct err *e)
{
    AUTO_IMAGE struct image image = {0};
    /* Without its documents we cannot tell which tree its boxes stand on. */
    if (image_load(store, id, &image, e) < 0) {
        err_set(e, e->kind, "cannot tell what image %.19s needs: %s", json_string_value(id) ?: "",
                e->cause);
        return err_remedy(e, "Pull or import that image again, or remove it.");
    }
    json_object_set_new(kept, image.id.hex, json_true());
    json_object_set_new(kept, image.manifest.config.digest.hex, json_true());
    for (size_t i = 0; i <= image.manifest.layer_count; i++) {
        if (i < image.manifest.layer_count)
            json_object_set_new(kept, image.manifest.layers[i].digest.hex, json_true());
        /* The caller may have gained or lost subordinate ids since. */
        json_object_set_new(kept, image_tree(&image, i, IMAGE_IDS_ROOT).hex, json_true());
        json_object_set_new(kept, image_tree(&image, i, IMAGE_IDS_SINGLE).hex, json_true());
    }
    return link_progress("finding what is in use", 0, 0, e);
}

/* The bytes that nothing else links to. */
// NOLINTNEXTLINE(misc-no-recursion): no tree is deeper than PLACE_MAX_DEPTH
static uint64_t measure(int dir_fd, const char *name)
{
    struct stat st;
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    uint64_t bytes = (uint64_t)st.st_blocks * 512;
    if (!S_ISDIR(st.st_mode))
        return st.st_nlink == 1 ? bytes : 0;
    AUTO_FD int fd = dir_open(dir_fd, name);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    for (const char *child; listing && (child = dir_next(listing));)
        bytes += measure(fd, child);
    return bytes;
}

static bool is_resumable(int blobs_fd, const char *name)
{
    struct stat st;
    return strlen(name) == sizeof(struct digest) - 1 + strlen(BLOB_PARTIAL) &&
           fstatat(blobs_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
           time(NULL) - st.st_mtime < RESUMABLE_SECONDS;
}

/* Goes on after a failure, to free what it can. */
static int sweep(const struct job *job, int dir_fd, const json_t *kept, uint64_t *freed,
                 struct err *e)
{
    AUTO_DIR DIR *listing = dir_list(dir_fd);
    if (!listing)
        return store_error(e, "list the image store");
    bool is_trees = dir_fd == job->store.trees_fd;
    bool spares_partial = !json_is_true(json_object_get(job->request, "partial"));
    int status = 0;
    for (const char *name; (name = dir_next(listing));) {
        if (json_object_get(kept, name) || (spares_partial && is_resumable(dir_fd, name)))
            continue;
        *freed += measure(dir_fd, name);
        if ((is_trees ? tree_remove(&job->store, name) : dir_remove_tree(dir_fd, name)) < 0)
            status = store_error(e, "remove %s from the image store", name);
        if (link_progress("removing", *freed, 0, e) < 0)
            return -1;
    }
    return status;
}

json_t *job_collect(const struct job *job, struct err *e)
{
    const json_t *keep = json_object_get(job->request, "keep");
    if (!json_is_array(keep)) {
        err_set(e, &ERR_INVALID, "the request does not say which images to keep");
        return NULL;
    }
    AUTO_JSON json_t *kept = json_object();
    for (size_t i = 0; i < json_array_size(keep); i++)
        if (mark(&job->store, json_array_get(keep, i), kept, e) < 0)
            return NULL;
    uint64_t freed = 0;
    /* Blobs first: removing them needs no room on a full disk. */
    int failed = sweep(job, job->store.blobs_fd, kept, &freed, e);
    failed |= sweep(job, job->store.trees_fd, kept, &freed, e);
    return failed ? NULL : json_pack("{s:I}", "freed", (json_int_t)freed);
}
