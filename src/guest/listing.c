#include "guest/listing.h"

#include "base/checksum.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "guest/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 64, LONGEST_TICK_MS = 12 };

/* For all listings together, since the guest's memory is the box's. */
static const size_t BUDGET = MIB(24);
static size_t held;

struct walk {
    struct listing *listing;
    size_t most;
    int64_t now;
    struct buf path;
};

static size_t cost_of(const char *path)
{
    return sizeof(struct listed) + strlen(path);
}

static uint64_t stamp_of(const struct stat *st)
{
    const int64_t parts[] = {(int64_t)st->st_ino, st->st_size,        st->st_mtim.tv_sec,
                             st->st_mtim.tv_nsec, st->st_ctim.tv_sec, st->st_ctim.tv_nsec};
    uint64_t stamp = 0;
    if (!S_ISDIR(st->st_mode)) /* its entries speak for themselves */
        memcpy(&stamp, checksum_of(slice_of(parts, sizeof parts)).bytes, sizeof stamp);
    return stamp;
}

static void put(struct walk *w, const struct stat *st)
{
    struct listing *l = w->listing;
    if (l->count >= w->most || held >= BUDGET) {
        l->incomplete = l->is_full = true;
        return;
    }
    if (l->count == l->capacity) {
        l->capacity = max_u64(16, l->capacity * 2);
        l->items = mem_resize(l->items, l->capacity, sizeof *l->items);
    }
    int64_t age = w->now - SECONDS(st->st_ctim.tv_sec) - st->st_ctim.tv_nsec / 1000000;
    l->items[l->count++] =
        (struct listed){mem_strdup(buf_str(&w->path)), st->st_mode, stamp_of(st),
                        .is_fresh = S_ISREG(st->st_mode) && llabs(age) <= LONGEST_TICK_MS};
    held += cost_of(buf_str(&w->path));
}

// NOLINTNEXTLINE(misc-no-recursion): it stops at MAX_DEPTH
static void walk_directory(struct walk *w, int fd, dev_t device, unsigned depth)
{
    struct listing *l = w->listing;
    AUTO_DIR DIR *names = fd >= 0 ? fdopendir(fd) : NULL;
    if (!names)
        fd_drop(&fd);
    if (!names || depth == MAX_DEPTH) {
        l->incomplete = true;
        return;
    }
    size_t base = w->path.len;
    for (const char *name; !l->is_full && (name = dir_next(names)); w->path.len = base) {
        struct stat st;
        if (!buf_printf(&w->path, "%s%s", base > 1 ? "/" : "", name) ||
            fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
            l->incomplete = l->incomplete || w->path.overflowed || errno != ENOENT;
            continue;
        }
        put(w, &st);
        if (S_ISDIR(st.st_mode) && st.st_dev == device)
            walk_directory(w, dir_open(fd, name), device, depth + 1);
    }
}

void listing_add(struct listing *l, struct slice root, size_t most)
{
    struct walk w = {l, most, clock_wall_ms(), {.max = PATH_MAX}};
    if (!root.len || root.ptr[0] != '/')
        buf_printf(&w.path, "%s/", strcmp(settings()->cwd, "/") == 0 ? "" : settings()->cwd);
    if (!slice_equals(root, "."))
        buf_append(&w.path, root.ptr, root.len);
    while (w.path.len > 1 && w.path.data[w.path.len - 1] == '/')
        w.path.len--;
    struct stat st;
    if (stat(buf_str(&w.path), &st) < 0) {
        l->incomplete = l->incomplete || (errno != ENOENT && errno != ENOTDIR);
    } else {
        put(&w, &st);
        if (S_ISDIR(st.st_mode))
            walk_directory(&w, open(buf_str(&w.path), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                           st.st_dev, 0);
    }
    buf_free(&w.path);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct listed *)a)->path, ((const struct listed *)b)->path);
}

static void forget(struct listed *item)
{
    held -= cost_of(item->path);
    free(item->path);
}

void listing_finish(struct listing *l)
{
    if (!l->count)
        return;
    qsort(l->items, l->count, sizeof *l->items, by_path);
    size_t kept = 1; /* one root may be within another */
    for (size_t i = 1; i < l->count; i++) {
        if (by_path(&l->items[i], &l->items[kept - 1]) == 0)
            forget(&l->items[i]);
        else
            l->items[kept++] = l->items[i];
    }
    l->count = kept;
}

void listing_free(struct listing *l)
{
    for (size_t i = 0; i < l->count; i++)
        forget(&l->items[i]);
    free(l->items);
    *l = (struct listing){0};
}
