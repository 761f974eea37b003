#include "warden/gvisor_watch.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/proctree.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED " (deleted)"

/* A restored kernel has a second, beside the one that it booted with. */
static int memory_fds[4];
static size_t memory_count;

struct search {
    const char *name;
    pid_t found;
};

static void match(pid_t pid, void *search)
{
    struct search *s = search;
    if (s->found)
        return;
    AUTO_FREE char *path = mem_format("/proc/%d/cmdline", pid);
    AUTO_BUF struct buf words = {.max = KIB(16)};
    file_read(AT_FDCWD, path, &words);
    if (strcmp(buf_str(&words), s->name) == 0)
        s->found = pid;
}

static DIR *descriptors_of(const struct sandbox *s, const char *name)
{
    struct search search = {name, 0};
    proctree_visit(s->pid, match, &search);
    AUTO_FREE char *path = mem_format("/proc/%d/fd", search.found);
    return opendir(path);
}

static size_t read_link(DIR *directory, const char *name, char path[PATH_MAX])
{
    ssize_t n = readlinkat(dirfd(directory), name, path, PATH_MAX - 1);
    path[n < 0 ? 0 : n] = '\0';
    return n < 0 ? 0 : (size_t)n;
}

static void find_memory(const struct sandbox *s)
{
    AUTO_DIR DIR *fds = descriptors_of(s, "runsc-sandbox");
    char path[PATH_MAX];
    for (const char *name; fds && memory_count < ARRAY_LEN(memory_fds) && (name = dir_next(fds));) {
        read_link(fds, name, path);
        int fd = strcmp(path, "/memfd:runsc-memory" DELETED) == 0
                     ? openat(dirfd(fds), name, O_PATH | O_CLOEXEC)
                     : -1;
        if (fd >= 0)
            memory_fds[memory_count++] = fd;
    }
}

uint64_t gvisor_watch_memory(const struct sandbox *s)
{
    if (!memory_count && s->pid)
        find_memory(s);
    uint64_t used = 0;
    struct stat st;
    for (size_t i = 0; i < memory_count; i++)
        if (fstat(memory_fds[i], &st) == 0)
            used = max_u64(used, (uint64_t)st.st_blocks * 512);
    return used;
}

bool gvisor_watch_deleted(const struct sandbox *s, char path[PATH_MAX])
{
    AUTO_DIR DIR *fds = descriptors_of(s, "runsc-gofer");
    for (const char *name; fds && (name = dir_next(fds));) {
        size_t len = read_link(fds, name, path);
        struct stat st;
        if (len <= strlen(DELETED) || strcmp(path + len - strlen(DELETED), DELETED) != 0 ||
            strncmp(path, "/memfd:", strlen("/memfd:")) == 0 ||
            fstatat(dirfd(fds), name, &st, 0) < 0 || !S_ISREG(st.st_mode) || st.st_nlink)
            continue;
        path[len - strlen(DELETED)] = '\0';
        return true;
    }
    return false;
}

void gvisor_watch_forget(void)
{
    while (memory_count)
        fd_drop(&memory_fds[--memory_count]);
}
