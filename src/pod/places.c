#include "pod/places.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "pod/processes.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 400, MAX_UNNAMED = 256, SMALLEST_FILE = 4096 };

static int fds[POD_PLACE_COUNT];
static struct stat identities[POD_PLACE_COUNT];

static struct {
    bool begun;
    size_t next_place, depth;
    DIR *listings[MAX_DEPTH];
    uint64_t bytes;
} count;

int places_open(struct err *e)
{
    for (size_t i = 0; i < POD_PLACE_COUNT; i++) {
        fds[i] = open(POD_PLACES[i].path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fds[i] < 0 || fstat(fds[i], &identities[i]) < 0)
            return err_sys(e, "open the box's %s", POD_PLACES[i].path);
        for (size_t k = 0; k < i; k++)
            if (identities[k].st_dev == identities[i].st_dev &&
                identities[k].st_ino == identities[i].st_ino)
                fd_drop(&fds[i]);
    }
    return 0;
}

int place_fd(size_t number)
{
    return fds[number];
}

int places_empty(struct err *e)
{
    for (size_t i = 0; i < POD_PLACE_COUNT; i++) {
        AUTO_DIR DIR *listing = fds[i] < 0 ? NULL : dir_list(fds[i]);
        for (const char *name; listing && (name = dir_next(listing));)
            if (dir_remove_tree(fds[i], name) < 0)
                return err_sys(e, "empty the box's %s", POD_PLACES[i].path);
    }
    return 0;
}

static bool is_on_disk(const struct stat *st)
{
    for (size_t i = 0; i < POD_PLACE_COUNT; i++)
        if (st->st_dev == identities[i].st_dev)
            return true;
    return false;
}

/* Removed but still open, such files take space that no directory shows, not even the kubelet. */
static uint64_t count_unnamed(void)
{
    ino_t seen[MAX_UNNAMED];
    size_t seen_count = 0;
    uint64_t bytes = 0;
    AUTO_CENSUS struct census census = census_take();
    for (size_t p = 0; p < census.count; p++) {
        char path[32];
        snprintf(path, sizeof path, "/proc/%d/fd", census.processes[p].pid);
        AUTO_DIR DIR *open_files = opendir(path);
        for (const char *name; open_files && (name = dir_next(open_files));) {
            struct stat st;
            if (fstatat(dirfd(open_files), name, &st, 0) < 0 || st.st_nlink > 0 || !is_on_disk(&st))
                continue;
            size_t i = 0;
            while (i < seen_count && seen[i] != st.st_ino)
                i++;
            if (i < seen_count)
                continue;
            if (seen_count < MAX_UNNAMED)
                seen[seen_count++] = st.st_ino;
            bytes += (uint64_t)st.st_blocks * 512;
        }
    }
    return bytes;
}

static void descend(int dir_fd, uint64_t too_deep)
{
    if (count.depth == MAX_DEPTH)
        count.bytes += too_deep;
    else if (dir_fd >= 0 && (count.listings[count.depth] = dir_list(dir_fd)))
        count.depth++;
}

static void count_next_name(uint64_t too_deep)
{
    DIR **listing = &count.listings[count.depth - 1];
    const char *name = dir_next(*listing);
    struct stat st;
    if (!name) {
        dir_drop(listing);
        count.depth--;
    } else if (fstatat(dirfd(*listing), name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
        uint64_t names = S_ISDIR(st.st_mode) ? 1 : max_u64(st.st_nlink, 1);
        count.bytes += max_u64((uint64_t)st.st_blocks * 512 / names, SMALLEST_FILE);
        AUTO_FD int child = S_ISDIR(st.st_mode) ? dir_open(dirfd(*listing), name) : -1;
        if (child >= 0)
            descend(child, too_deep);
    }
}

bool places_count(int64_t patience_ms, uint64_t too_deep, uint64_t *bytes)
{
    if (!count.begun)
        count = (typeof(count)){.begun = true, .bytes = count_unnamed()};
    for (int64_t until = clock_steady_ms() + patience_ms; clock_steady_ms() <= until;) {
        if (count.depth) {
            count_next_name(too_deep);
        } else if (count.next_place < POD_PLACE_COUNT) {
            descend(fds[count.next_place++], too_deep);
        } else {
            count.begun = false;
            *bytes = count.bytes;
            return true;
        }
    }
    return false;
}
