/* Saving RAM: the file that the machine came from, and over it the pages that QEMU has changed. */
#include "warden/qemu.h"

#include "base/fd.h"
#include "base/mem.h"
#include "wire/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096, RUN_PAGES = 64, BATCH_PAGES = 8192 };

/* Of an entry in /proc/PID/pagemap. */
static const uint64_t PRESENT = UINT64_C(1) << 63, SWAPPED = UINT64_C(1) << 62,
                      OF_FILE = UINT64_C(1) << 61;

struct saving {
    pid_t pid;
    uint64_t address; /* of RAM, in QEMU */
    int to_fd;
    bool over_holes; /* so a page of zeros need not be written */
    uint8_t *run;
};

static int write_at(int fd, const uint8_t *bytes, size_t len, uint64_t offset)
{
    return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -1 : fd_write_all(fd, bytes, len);
}

static int copy_extent(int from_fd, int to_fd, off_t at, off_t end)
{
    for (off_t to = at; at < end;)
        if (copy_file_range(from_fd, &at, to_fd, &to, (size_t)(end - at), 0) <= 0)
            break;
    /* Between file systems, the kernel leaves it to us. */
    AUTO_FREE uint8_t *bytes = at < end ? mem_zalloc(KIB(64)) : NULL;
    for (ssize_t n; at < end; at += n) {
        errno = EIO;
        n = pread(from_fd, bytes, min_u64(KIB(64), (uint64_t)(end - at)), at);
        if (n <= 0 || write_at(to_fd, bytes, (size_t)n, (uint64_t)at) < 0)
            return -1;
    }
    return 0;
}

int qemu_ram_copy(int from_fd, int to_fd, uint64_t size)
{
    if (ioctl(to_fd, FICLONE, from_fd) == 0)
        return 0;
    if (ftruncate(to_fd, (off_t)size) < 0)
        return -1;
    for (off_t at = 0, end; at < (off_t)size; at = end) {
        if ((at = lseek(from_fd, at, SEEK_DATA)) < 0)
            return errno == ENXIO ? 0 : -1;
        if ((end = lseek(from_fd, at, SEEK_HOLE)) < 0 || copy_extent(from_fd, to_fd, at, end) < 0)
            return -1;
    }
    return 0;
}

/* Nothing else in QEMU is of that size. */
static int find_ram(const struct sandbox *s, uint64_t *address)
{
    AUTO_FREE char *path = mem_format("%d/maps", s->pid);
    AUTO_BUF struct buf maps = {.max = MIB(4)};
    if (file_read(WARDEN_PROC_FD, path, &maps) < 0)
        return -1;
    int found = 0;
    for (const char *line = buf_str(&maps); line; line = strchr(line + 1, '\n')) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (*rest == '-' && strtoull(rest + 1, &rest, 16) - start == s->memory &&
            strncmp(rest, " rw-p ", 6) == 0) {
            *address = start;
            found++;
        }
        if (!*line)
            break;
    }
    errno = ENOENT;
    return found == 1 ? 0 : -1;
}

static bool is_needed(const struct saving *saving, size_t page)
{
    return !saving->over_holes || !slice_is_zeros(slice_of(saving->run + page * PAGE, PAGE));
}

static int save_run(const struct saving *saving, uint64_t first, size_t count)
{
    struct iovec ours = {saving->run, count * PAGE};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
    struct iovec theirs = {(void *)(uintptr_t)(saving->address + first * PAGE), count * PAGE};
    errno = EFAULT;
    if (process_vm_readv(saving->pid, &ours, 1, &theirs, 1, 0) != (ssize_t)ours.iov_len)
        return -1;
    for (size_t at = 0, end; at < count; at = end + 1) {
        for (end = at; end < count && is_needed(saving, end);)
            end++;
        if (end > at && write_at(saving->to_fd, saving->run + at * PAGE, (end - at) * PAGE,
                                 (first + at) * PAGE) < 0)
            return -1;
    }
    return 0;
}

/* A page of the file's that is being moved counts as swapped, and is merely written again. */
static bool has_changed(uint64_t entry)
{
    return entry & SWAPPED || (entry & PRESENT && !(entry & OF_FILE));
}

static int save_batch(const struct saving *saving, int pagemap_fd, uint64_t first, size_t count)
{
    uint64_t entries[BATCH_PAGES];
    off_t place = (off_t)((saving->address / PAGE + first) * sizeof *entries);
    errno = EIO;
    if (pread(pagemap_fd, entries, count * sizeof *entries, place) !=
        (ssize_t)(count * sizeof *entries))
        return -1;
    for (size_t at = 0, end; at < count; at = max_u64(end, at + 1)) {
        for (end = at; end < count && end - at < RUN_PAGES && has_changed(entries[end]);)
            end++;
        if (end > at && save_run(saving, first + at, end - at) < 0)
            return -1;
    }
    return 0;
}

int qemu_ram_write(struct sandbox *s, int base_fd, int to_fd, struct err *e)
{
    AUTO_FREE uint8_t *run = mem_zalloc((size_t)RUN_PAGES * PAGE);
    struct saving saving = {s->pid, .to_fd = to_fd, .over_holes = base_fd < 0, .run = run};
    AUTO_FREE char *path = mem_format("%d/pagemap", s->pid);
    AUTO_FD int pagemap_fd = openat(WARDEN_PROC_FD, path, O_RDONLY | O_CLOEXEC);
    if (pagemap_fd < 0 || find_ram(s, &saving.address) < 0)
        return err_sys(e, "find the microVM's memory in QEMU");
    if (base_fd < 0 ? ftruncate(to_fd, (off_t)s->memory) : qemu_ram_copy(base_fd, to_fd, s->memory))
        return err_file(e, "save the box's memory");
    for (uint64_t first = 0, pages = s->memory / PAGE; first < pages; first += BATCH_PAGES) {
        if (sandbox_wait(s, -1, 0, 0, e) < 0)
            return -1;
        if (save_batch(&saving, pagemap_fd, first, min_u64(BATCH_PAGES, pages - first)) < 0)
            return err_file(e, "save the box's memory");
    }
    return 0;
}
