#include "launcher/vm_cache.h"

#include "base/checksum.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/disk.h"
#include "launcher/serve.h"
#include "launcher/vm_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Each name has a byte of it, which its maker locks. */
#define LOCK_FILE "lock"

enum { RETRY_MS = 20 };

uint64_t vm_hash(uint64_t seed, struct slice bytes)
{
    struct checksum sum = checksum_of(bytes);
    uint64_t hash;
    memcpy(sum.bytes, &seed, sizeof seed);
    memcpy(&hash, checksum_of(slice_of(&sum, sizeof sum)).bytes, sizeof hash);
    return hash;
}

uint64_t vm_hash_version(uint64_t seed, const struct stat *st)
{
    const uint64_t parts[] = {st->st_ino, (uint64_t)st->st_size, (uint64_t)st->st_ctim.tv_sec,
                              (uint64_t)st->st_ctim.tv_nsec};
    return vm_hash(seed, slice_of(parts, sizeof parts));
}

struct vm_name vm_name(const char *kind, uint64_t hash)
{
    struct vm_name name;
    snprintf(name.text, sizeof name.text, "%s-%016" PRIx64, kind, hash);
    return name;
}

int vm_wait(int fd, int ms, struct err *e)
{
    sigset_t stop = serve_signals();
    sigdelset(&stop, SIGCHLD);
    AUTO_FD int stop_fd = signalfd(-1, &stop, SFD_CLOEXEC);
    struct pollfd watched[] = {{stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), ms)) < 0 || watched[0].revents)
        return err_set(e, &ERR_BOX_ENDED, "the box was removed while it started");
    return 0;
}

int vm_link_over(int from_fd, const char *from, int to_fd, const char *to)
{
    if (unlinkat(to_fd, to, 0) < 0 && errno != ENOENT)
        return -1;
    return linkat(from_fd, from, to_fd, to, AT_SYMLINK_FOLLOW);
}

/* A file with no name goes with its maker, however that ends. Not every file system has them. */
int vm_file_make(int dir_fd, const char *name, vm_maker *make, const void *context, struct err *e)
{
    AUTO_FREE char *draft = mem_format("%s.new", name);
    AUTO_FD int fd = openat(dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EOPNOTSUPP) {
        unlinkat(dir_fd, draft, 0);
        fd = openat(dir_fd, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (fd < 0)
        return disk_explain(e, "make a microVM's files");
    AUTO_FREE char *made = mem_format("/proc/self/fd/%d", fd);
    int status = make(context, fd, e);
    if (status == 0 && (fchmod(fd, 0444) < 0 || vm_link_over(AT_FDCWD, made, dir_fd, name) < 0))
        status = disk_explain(e, "keep a microVM's files");
    unlinkat(dir_fd, draft, 0);
    return status;
}

static int try_lock(int lock_fd, const char *name)
{
    struct flock byte = {
        .l_type = F_WRLCK, .l_start = (off_t)(vm_hash(0, slice_str(name)) >> 33), .l_len = 1};
    return fcntl(lock_fd, F_OFD_SETLK, &byte);
}

static int open_lock(int cache_fd)
{
    return openat(cache_fd, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

struct lasting {
    vm_maker *make;
    const void *context;
};

/* After a power cut, a name must not stand for half a file. */
static int make_lasting(const void *context, int fd, struct err *e)
{
    const struct lasting *inner = context;
    if (inner->make(inner->context, fd, e) < 0)
        return -1;
    return fdatasync(fd) < 0 ? disk_explain(e, "keep a microVM's files") : 0;
}

int vm_cache_link(const struct vm_name *name, vm_maker *make, const void *context, int dir_fd,
                  const char *as, struct err *e)
{
    AUTO_FD int cache = dir_make_path(AT_FDCWD, HOME_VM_FILES, 0700);
    if (cache >= 0 && vm_link_over(cache, name->text, dir_fd, as) == 0)
        return 0;
    AUTO_FD int lock_fd = cache < 0 || errno != ENOENT ? -1 : open_lock(cache);
    if (lock_fd < 0)
        return disk_explain(e, "link a microVM's files");
    while (try_lock(lock_fd, name->text) < 0) {
        if (errno != EAGAIN && errno != EACCES)
            return err_sys(e, "lock a microVM's files");
        if (vm_wait(-1, RETRY_MS, e) < 0)
            return -1;
    }
    if (faccessat(cache, name->text, F_OK, 0) < 0 &&
        vm_file_make(cache, name->text, make_lasting, &(struct lasting){make, context}, e) < 0)
        return -1;
    if (vm_link_over(cache, name->text, dir_fd, as) < 0)
        return disk_explain(e, "link a microVM's files");
    return 0;
}

void vm_cache_sweep(bool (*is_wanted)(const void *context, const char *name, const struct stat *st),
                    const void *context)
{
    AUTO_DIR DIR *listing = opendir(HOME_VM_FILES);
    AUTO_FD int lock_fd = listing ? open_lock(dirfd(listing)) : -1;
    if (lock_fd < 0 || fcntl(lock_fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return;
    for (const char *name; (name = dir_next(listing));) {
        struct stat st;
        if (strcmp(name, LOCK_FILE) != 0 &&
            fstatat(dirfd(listing), name, &st, AT_SYMLINK_NOFOLLOW) == 0 && st.st_nlink == 1 &&
            (strchr(name, '.') || !is_wanted(context, name, &st)))
            unlinkat(dirfd(listing), name, 0);
    }
}
