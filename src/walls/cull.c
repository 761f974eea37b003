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

/* The last number on the NSpid line is the one in the innermost namespace. */
static uint64_t pid_in_box_of(uint64_t pid)
{
    AUTO_FREE char *path = mem_format("/proc/%d/status", (int)pid);
    AUTO_BUF struct buf status = {.max = MIB(1)};
    file_read(AT_FDCWD, path, &status);
    const char *found = strstr(buf_str(&status), "\nNSpid:");
    struct slice rest = slice_str(found ? found + 1 : ""), line, last;
    slice_split(&rest, '\n', &line);
    while (slice_split(&line, '\t', &last))
        continue;
    uint64_t inner = 0;
    slice_to_u64(last, &inner);
    return inner;
}

static pid_t find_child(pid_t guest, uint64_t pid_in_box)
{
    AUTO_FREE char *path = mem_format("/proc/%d/task/%d/children", guest, guest);
    AUTO_BUF struct buf children = {.max = MIB(1)};
    file_read(AT_FDCWD, path, &children);
    uint64_t pid;
    for (struct slice rest = buf_slice(&children), word; slice_split(&rest, ' ', &word);)
        if (slice_to_u64(word, &pid) && pid_in_box_of(pid) == pid_in_box)
            return (pid_t)pid;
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
