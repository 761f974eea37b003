#include "tree/dir_attrs.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "tree/beneath.h"
#include "tree/unpack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct dir_attr {
    struct timespec mtime;
    mode_t mode;
    uint32_t order;
    char path[];
};

int dir_attrs_add(struct dir_attrs *d, const char *path, mode_t mode, struct timespec mtime,
                  struct err *e)
{
    size_t path_size = strlen(path) + 1;
    d->bytes += path_size + UNPACK_DIRECTORY_COST;
    if (d->bytes > UNPACK_MAX_DIRECTORY_BYTES) {
        err_set(e, &ERR_TOO_LARGE, "the archive's list of directories is larger than %d MiB",
                UNPACK_MAX_DIRECTORY_BYTES >> 20);
        return err_remedy(e, "Copy the tree in several parts.");
    }
    if (d->count == d->capacity) {
        d->capacity = max_u64(d->capacity * 2, 64);
        d->items = mem_resize(d->items, d->capacity, sizeof(struct dir_attr *));
    }
    struct dir_attr *attr = mem_zalloc(sizeof *attr + path_size);
    *attr = (struct dir_attr){mtime, mode, (uint32_t)d->count};
    memcpy(attr->path, path, path_size);
    d->items[d->count++] = attr;
    return 0;
}

/* Children come before their parent, whose mode may shut us out, and newer notes before older. */
static int compare(const void *left, const void *right)
{
    const struct dir_attr *a = *(struct dir_attr *const *)left;
    const struct dir_attr *b = *(struct dir_attr *const *)right;
    int by_path = strcmp(b->path, a->path);
    return by_path ? by_path : (b->order > a->order) - (b->order < a->order);
}

static int apply(const struct dir_attr *attr, int root_fd, struct err *e)
{
    AUTO_FD int place = beneath_open(root_fd, slice_str(attr->path), NULL, e);
    if (place < 0)
        return -1;
    AUTO_FD int fd = dir_open(place, ".");
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, attr->mtime};
    if (fd >= 0 && futimens(fd, times) == 0 && fchmod(fd, attr->mode) == 0)
        return 0;
    if (errno == EPERM || errno == EACCES)
        return 0;
    return err_file(e, "cannot set the mode and time of %s", attr->path);
}

int dir_attrs_apply(struct dir_attrs *d, int root_fd, struct err *e)
{
    if (d->count)
        qsort(d->items, d->count, sizeof(struct dir_attr *), compare);
    for (size_t i = 0; i < d->count; i++) {
        bool superseded = i > 0 && strcmp(d->items[i]->path, d->items[i - 1]->path) == 0;
        if (!superseded && apply(d->items[i], root_fd, e) < 0)
            return -1;
    }
    return 0;
}

void dir_attrs_free(struct dir_attrs *d)
{
    for (size_t i = 0; i < d->count; i++)
        free(d->items[i]);
    free(d->items);
    *d = (struct dir_attrs){0};
}
