#include "cli/kernel/kernel.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *magic, *program;
} PACKINGS[] = {
    {"\xfd\x37\x7a\x58\x5a", "xz"},
    {"\x28\xb5\x2f\xfd", "zstd"},
    {"\x02\x21\x4c\x18", "lz4"},
    {"\x1f\x8b", "gzip"},
};

static int spawn(const char *const *argv, const char *work, const int streams[3], pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    posix_spawn_file_actions_addchdir_np(&actions, work);
    errno = posix_spawnp(pid, argv[0], &actions, NULL, (char *const *)argv, environ);
    int failure = errno;
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? -1 : 0;
}

static int quote_failure(const char *program, int complaints_fd, struct err *e)
{
    char text[300];
    off_t size = lseek(complaints_fd, 0, SEEK_END);
    ssize_t n = pread(complaints_fd, text, sizeof text,
                      size > (off_t)sizeof text ? size - (off_t)sizeof text : 0);
    struct slice said = text_without_line_end(slice_of(text, n < 0 ? 0 : (size_t)n));
    return err_set(e, &ERR_IO, "%s failed: %.*s", program, (int)said.len, (const char *)said.ptr);
}

int kernel_tool(const char *const *argv, const char *work, const struct slice *input,
                struct buf *out, struct err *e)
{
    AUTO_FD int input_fd = memfd_create("input", MFD_CLOEXEC);
    AUTO_FD int complaints_fd = memfd_create("complaints", MFD_CLOEXEC);
    int ends[2];
    if (input_fd < 0 || complaints_fd < 0 ||
        (input && fd_write_all(input_fd, input->ptr, input->len) < 0) ||
        lseek(input_fd, 0, SEEK_SET) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return err_sys(e, "run %s", argv[0]);
    AUTO_FD int reader = ends[0];
    pid_t pid;
    int spawned = spawn(argv, work, (const int[]){input_fd, ends[1], complaints_fd}, &pid);
    fd_drop(&ends[1]);
    if (spawned < 0) {
        err_set(e, &ERR_UNSUPPORTED, "cannot run %s: %m", argv[0]);
        return err_remedy(e, "Install %s.", argv[0]);
    }
    ssize_t n;
    while ((n = fd_read_into(reader, out, MIB(1))) > 0)
        continue;
    fd_drop(&reader);
    int status = -1;
    waitpid(pid, &status, 0);
    if (n < 0)
        return err_set(e, &ERR_TOO_LARGE, "%s wrote more than was expected", argv[0]);
    return status == 0 ? 0 : quote_failure(argv[0], complaints_fd, e);
}

int kernel_decompress(struct slice packed, struct buf *out, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(PACKINGS); i++) {
        struct slice rest = packed, start;
        if (!slice_take(&rest, strlen(PACKINGS[i].magic), &start) ||
            !slice_equals(start, PACKINGS[i].magic))
            continue;
        const char *const argv[] = {PACKINGS[i].program, "-dc", NULL};
        return kernel_tool(argv, "/", &packed, out, e) < 0 ? -1 : 1;
    }
    return 0;
}
