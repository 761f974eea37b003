#include "walls/cull.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/proctree.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_MS = 500, PAUSE_US = 10000 };

/* The NSpid line has a pid for each namespace, from ours, at level 1, inwards. Returns how many. */
static size_t read_pid_at(uint64_t pid, size_t level, uint64_t *out)
{
    AUTO_FREE char *path = mem_format("/proc/%d/status", (int)pid);
    AUTO_BUF struct buf status = {.max = MIB(1)};
    file_read(AT_FDCWD, path, &status);
    const char *found = strstr(buf_str(&status), "\nNSpid:");
    struct slice rest = slice_str(found ? found + 1 : ""), line, word;
    slice_split(&rest, '\n', &line);
    size_t count = 0;
    for (slice_split(&line, '\t', &word); line.len;) {
        slice_split(&line, '\t', &word);
        if (++count == level)
            slice_to_u64(word, out);
    }
    return count;
}

static pid_t find_child(pid_t guest, uint64_t pid_in_box)
{
    AUTO_FREE char *path = mem_format("/proc/%d/task/%d/children", guest, guest);
    AUTO_BUF struct buf children = {.max = MIB(1)};
    file_read(AT_FDCWD, path, &children);
    /* The box's namespace is the guest's innermost. An orphan may be in one nested within it. */
    size_t level = read_pid_at((uint64_t)guest, 0, NULL);
    for (struct slice rest = buf_slice(&children), word; slice_split(&rest, ' ', &word);) {
        uint64_t pid, inner = 0;
        if (slice_to_u64(word, &pid) && read_pid_at(pid, level, &inner) && inner == pid_in_box)
            return (pid_t)pid;
    }
    return 0;
}

void cull(pid_t guest, uint64_t pid_in_box)
{
    pid_t root = pid_in_box == 1 ? guest : find_child(guest, pid_in_box);
    int64_t give_up = clock_steady_ms() + PATIENCE_MS;
    /* Stopped first, so that none is left to fork into the room that the dead make. */
    while (root && proctree_signal(root, SIGSTOP) && proctree_signal(root, SIGKILL) &&
           clock_steady_ms() < give_up)
        usleep(PAUSE_US);
}
