#include "launcher/memory.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/disk.h"
#include "launcher/files.h"
#include "launcher/jail.h"
#include "launcher/vm_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct timespec AS_NOTED[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = SAVED_MTIME}};

static int fail(int errnum)
{
    errno = errnum;
    return -1;
}

static int open_plain(int dir_fd, const char *name, struct stat *st)
{
    AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, st) < 0)
        return -1;
    return S_ISREG(st->st_mode) ? fd_take(&fd) : fail(EUCLEAN);
}

/* The jail has written these, so they are taken from it, and by descriptor. */
static int take_saved(int saved_fd, int dir_fd)
{
    AUTO_DIR DIR *listing = dir_list(saved_fd);
    size_t count = 0;
    for (const char *name; listing && (name = dir_next(listing));) {
        if (++count > SAVED_MAX_FILES || !saved_name_is_valid(name) || saved_name_is_disk(name))
            return fail(EUCLEAN);
        struct stat st;
        AUTO_FD int fd = open_plain(saved_fd, name, &st);
        AUTO_FREE char *itself = mem_format("/proc/self/fd/%d", fd);
        if (fd < 0 || fchown(fd, geteuid(), getegid()) < 0 || fchmod(fd, 0444) < 0 ||
            linkat(AT_FDCWD, itself, dir_fd, name, AT_SYMLINK_FOLLOW) < 0)
            return -1;
    }
    return count ? 0 : fail(EUCLEAN);
}

static int link_disks(int box_fd, int dir_fd)
{
    AUTO_FD int vm_fd = dir_open(box_fd, BOX_VM_FILES);
    AUTO_DIR DIR *listing = vm_fd < 0 ? NULL : dir_list(vm_fd);
    for (const char *name; listing && (name = dir_next(listing));)
        if (saved_name_is_disk(name) && linkat(vm_fd, name, dir_fd, name, 0) < 0)
            return -1;
    return listing ? 0 : -1;
}

int memory_add(int dir_fd, const char *name, struct saved_note *note)
{
    struct stat st;
    if (note->file_count == ARRAY_LEN(note->files))
        return fail(EUCLEAN);
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    struct saved_file *file = &note->files[note->file_count++];
    *file = (struct saved_file){.size = (uint64_t)st.st_size};
    snprintf(file->name, sizeof file->name, "%s", name);
    return 0;
}

static int add_all(int dir_fd, struct saved_note *note)
{
    AUTO_DIR DIR *listing = dir_list(dir_fd);
    for (const char *name; listing && (name = dir_next(listing));)
        if (memory_add(dir_fd, name, note) < 0)
            return -1;
    return listing ? 0 : -1;
}

int memory_gather(const struct host *host, int box_fd, int dir_fd, bool with_disks,
                  struct saved_note *out, struct err *e)
{
    if (memory_read_note(box_fd, BOX_NOTE, out, e) < 0)
        return -1;
    AUTO_FD int saved_fd = dir_open(box_fd, BOX_SAVED);
    bool has_other_owner = !host->privileged && out->walls == WALLS_GVISOR && !out->one_id;
    if (saved_fd < 0 ||
        (has_other_owner ? files_with_rights(take_saved, saved_fd, dir_fd)
                         : take_saved(saved_fd, dir_fd)) < 0 ||
        (with_disks && link_disks(box_fd, dir_fd) < 0) || add_all(dir_fd, out) < 0)
        return disk_explain(e, "keep the box's memory");
    return 0;
}

static int seal_file(int dir_fd, struct saved_file *file)
{
    struct stat st;
    AUTO_FD int fd = open_plain(dir_fd, file->name, &st);
    file->has_sum = !saved_name_is_disk(file->name);
    if (fd < 0 ||
        (file->has_sum && (checksum_of_file(fd, &file->sum) < 0 || futimens(fd, AS_NOTED) < 0)))
        return -1;
    return fsync(fd);
}

static int write_note(int dir_fd, const struct saved_note *note, bool durably)
{
    AUTO_BUF struct buf m = {.max = SAVED_MAX_NOTE};
    saved_note_put(&m, note);
    AUTO_FD int fd = openat(dir_fd, SAVED_NOTE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    if (fd < 0 || fd_write_all(fd, m.data, m.len) < 0)
        return -1;
    if (!durably)
        return 0;
    AUTO_FD int shelf = dir_open(dir_fd, "..");
    return fsync(fd) < 0 || fsync(dir_fd) < 0 ? -1 : fsync(shelf);
}

int memory_seal(int dir_fd, struct saved_note *note, bool durably, struct err *e)
{
    for (size_t i = 0; durably && i < note->file_count; i++)
        if (seal_file(dir_fd, &note->files[i]) < 0)
            return disk_explain(e, "write the box's memory out");
    return write_note(dir_fd, note, durably) < 0 ? disk_explain(e, "keep the box's memory") : 0;
}

uint64_t memory_size(int dir_fd, const struct saved_note *note)
{
    uint64_t size = 0;
    struct stat st;
    for (size_t i = 0; i < note->file_count; i++)
        if (!saved_name_is_disk(note->files[i].name) &&
            fstatat(dir_fd, note->files[i].name, &st, AT_SYMLINK_NOFOLLOW) == 0)
            size += (uint64_t)st.st_blocks * 512;
    return size;
}

static int call_corrupt(const char *name, const char *fault, struct err *e)
{
    err_set(e, &ERR_BAD_IMAGE, "the snapshot's memory is corrupt: its file `%s` %s", name, fault);
    return err_remedy(e, "Add --files-only to start from its files alone.");
}

int memory_read_note(int dir_fd, const char *name, struct saved_note *out, struct err *e)
{
    AUTO_BUF struct buf m = {.max = SAVED_MAX_NOTE};
    if (file_read(dir_fd, name, &m) < 0)
        return call_corrupt(name, errno == ENOENT ? "is missing" : "cannot be read", e);
    return saved_note_get(buf_slice(&m), out, e);
}

static int verify_file(int dir_fd, const struct saved_file *file, struct err *e)
{
    struct stat st;
    AUTO_FD int fd = open_plain(dir_fd, file->name, &st);
    if (fd < 0 && errno == ENOENT && file->has_sum && strcmp(file->name, SAVED_HOST) == 0)
        return 0;
    if (fd < 0)
        return call_corrupt(file->name, errno == ENOENT ? "is missing" : "cannot be read", e);
    if ((uint64_t)st.st_size != file->size)
        return call_corrupt(file->name, "has the wrong size", e);
    if (!file->has_sum || (st.st_mtim.tv_sec == SAVED_MTIME && st.st_mtim.tv_nsec == 0))
        return 0;
    struct checksum sum;
    if (checksum_of_file(fd, &sum) < 0 || !checksum_equals(&sum, &file->sum))
        return call_corrupt(file->name, "has changed", e);
    futimens(fd, AS_NOTED);
    return 0;
}

int memory_verify(int dir_fd, const struct saved_note *note, struct err *e)
{
    for (size_t i = 0; i < note->file_count; i++)
        if (verify_file(dir_fd, &note->files[i], e) < 0)
            return -1;
    return 0;
}

int memory_link(int dir_fd, const struct saved_note *note, int box_fd)
{
    for (size_t i = 0; i < note->file_count; i++) {
        const char *name = note->files[i].name;
        AUTO_FREE char *place =
            mem_format("%s/%s", saved_name_is_disk(name) ? BOX_VM_FILES : BOX_ORIGIN, name);
        if (linkat(dir_fd, name, box_fd, place, 0) < 0 &&
            (errno != ENOENT || strcmp(name, SAVED_HOST) != 0))
            return -1;
    }
    return 0;
}

int memory_open(const struct host *host, const char *id, bool make)
{
    AUTO_FD int shelf = make ? dir_make_path(host->home.fd, HOME_MEMORIES, 0700)
                             : dir_open(host->home.fd, HOME_MEMORIES);
    return shelf < 0 || (make && mkdirat(shelf, id, 0700) < 0) ? -1 : dir_open(shelf, id);
}

int memory_forget(const struct host *host, const char *id)
{
    AUTO_FD int shelf = dir_open(host->home.fd, HOME_MEMORIES);
    if (shelf < 0)
        return errno == ENOENT ? 0 : -1;
    return dir_remove_tree(shelf, id);
}
