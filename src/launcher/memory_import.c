#include "launcher/memory_import.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/disk.h"
#include "launcher/files.h"
#include "launcher/memory.h"
#include "launcher/memory_fit.h"
#include "launcher/overlay.h"
#include "launcher/snapshot.h"
#include "launcher/start.h"
#include "wire/image.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define SNAPSHOT_ARRIVAL "arrival"

int memory_import_begin(const struct host *host, const char *id, struct err *e)
{
    enum storage_kind kind;
    AUTO_FD int elsewhere = snapshot_find(host, id, &kind);
    if (elsewhere >= 0)
        return err_set(e, &ERR_CONFLICT, "there is a snapshot %s already", id);
    AUTO_FD int folder = dir_make_path(host->home.fd, HOME_SNAPSHOTS, 0700);
    AUTO_FD int fd = folder < 0 || mkdirat(folder, id, 0700) < 0 ? -1 : dir_open(folder, id);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || mkdirat(fd, SNAPSHOT_ARRIVAL, 0700) < 0)
        return disk_explain(e, "make the snapshot");
    return fd_take(&fd);
}

char *memory_import_path(const char *id)
{
    return mem_format(HOME_SNAPSHOTS "/%s/" SNAPSHOT_ARRIVAL, id);
}

void memory_import_tidy(const struct host *host, const char *id)
{
    AUTO_FREE char *path = memory_import_path(id);
    if (unlinkat(host->home.fd, path, AT_REMOVEDIR) < 0)
        return;
    *strrchr(path, '/') = '\0';
    unlinkat(host->home.fd, path, AT_REMOVEDIR);
}

/* A link among them would have the launcher show a file of the host's to a sandbox. */
static int claim(int dir_fd, const char *name, mode_t mode, struct stat *st)
{
    if (fstatat(dir_fd, name, st, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    errno = EUCLEAN;
    if ((st->st_mode & S_IFMT) != (mode & S_IFMT) || (S_ISREG(mode) && st->st_nlink != 1))
        return -1;
    return fchownat(dir_fd, name, geteuid(), getegid(), AT_SYMLINK_NOFOLLOW) < 0
               ? -1
               : fchmodat(dir_fd, name, mode & 0777, 0);
}

static int move_memory(int from_fd, int to_fd, const struct saved_note *note)
{
    for (size_t i = 0; i <= note->file_count; i++) {
        const char *name = i < note->file_count ? note->files[i].name : SAVED_NOTE;
        if ((claim(from_fd, name, S_IFREG | 0444, &(struct stat){0}) < 0 ||
             renameat(from_fd, name, to_fd, name) < 0) &&
            (errno != ENOENT || strcmp(name, SAVED_HOST) != 0))
            return -1;
    }
    return 0;
}

/* It has one thing in it: a disk, or the upper directory of /. */
static int check_layer(int arrival_fd, enum walls walls, uint64_t *size)
{
    struct stat st;
    AUTO_FD int fd = claim(arrival_fd, ARRIVAL_LAYER, S_IFDIR | 0755, &st) < 0
                         ? -1
                         : dir_open(arrival_fd, ARRIVAL_LAYER);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    errno = EUCLEAN;
    if (!listing || !dir_next(listing) || dir_next(listing))
        return -1;
    if (walls == WALLS_MICROVM
            ? claim(fd, VM_DISK, S_IFREG | 0600, &st) < 0
            : fstatat(fd, LAYER_ROOT, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(st.st_mode))
        return -1;
    *size = (uint64_t)st.st_blocks * 512;
    return 0;
}

/* It grants nothing, whatever the note says that its box had. */
static int write_record(int dir_fd, const struct launch *launch, uint64_t size)
{
    AUTO_RECORD struct record record = {0};
    AUTO_FREE char *text = mem_format("%" PRIu64 "\n", size);
    record_of_launch(launch, &record);
    return record_write(dir_fd, &record, false) < 0
               ? -1
               : file_create(dir_fd, SNAPSHOT_SIZE, 0600, slice_str(text));
}

/* Describes a box that could resume it here, if any could. */
static int check_fit(struct launch *launch, struct slice request, const struct saved_note *note,
                     struct err *e)
{
    struct launch_spec *spec = &launch->spec;
    if (!msg_get_str(request, LF_TREE, spec->image.tree, sizeof spec->image.tree) ||
        !tree_id_is_valid(spec->image.tree))
        return err_set(e, &ERR_INVALID, "the request names no image");
    spec->image.on_host = msg_get_u64(request, LF_ON_HOST, 0);
    spec->walls = note->walls;
    spec->emulated = note->emulated && note->walls == WALLS_MICROVM;
    spec->limits.disk = note->disk;
    if (start_choose_ids(launch, e) < 0)
        return -1;
    if (vmm_find(note->walls, &launch->vmm, e) == 0)
        return memory_check_sandbox(launch, note, e);
    return err_remedy(e, "Install it, or add --files-only to import the files alone.");
}

int memory_import_admit(const struct host *host, const char *id, struct slice request,
                        struct buf *answer, struct err *e)
{
    AUTO_FD int folder = snapshot_folder(host, STORAGE_DIRECTORY);
    AUTO_FD int dir_fd = folder < 0 ? -1 : dir_open(folder, id);
    /* With the lock, the helper has gone. */
    AUTO_FD int arrival_fd =
        dir_fd < 0 || flock(dir_fd, LOCK_EX) < 0 ? -1 : dir_open(dir_fd, SNAPSHOT_ARRIVAL);
    AUTO_FD int from_fd = arrival_fd < 0 ? -1 : dir_open(arrival_fd, ARRIVAL_MEMORY);
    if (from_fd < 0 || claim(from_fd, SAVED_NOTE, S_IFREG | 0444, &(struct stat){0}) < 0)
        return err_sys(e, "open the imported memory");
    AUTO_FREE struct saved_note *note = mem_zalloc(sizeof *note);
    AUTO_FREE struct launch *launch = mem_zalloc(sizeof *launch);
    launch->host = host;
    if (memory_read_note(from_fd, SAVED_NOTE, note, e) < 0 ||
        check_fit(launch, request, note, e) < 0)
        return -1;
    uint64_t size = 0;
    AUTO_FD int memory_fd = memory_open(host, id, true);
    if (memory_fd < 0 || move_memory(from_fd, memory_fd, note) < 0 ||
        check_layer(arrival_fd, note->walls, &size) < 0 || write_record(dir_fd, launch, size) < 0 ||
        renameat(arrival_fd, ARRIVAL_LAYER, dir_fd, SNAPSHOT_LAYER) < 0 ||
        files_remove(host, dir_fd, SNAPSHOT_ARRIVAL) < 0 || files_sync(dir_fd) < 0)
        return disk_explain(e, "keep the imported memory");
    msg_put_u64(answer, LF_STORAGE, STORAGE_DIRECTORY);
    msg_put_u64(answer, LF_USED_DISK, size);
    msg_put_u64(answer, LF_USED_MEMORY, memory_size(memory_fd, note));
    return memory_verify(memory_fd, note, e);
}
