#include "base/proctree.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>

/* Appends the children of each thread of pid, as the kernel writes them: "12 34 ". */
static void queue_children(pid_t pid, struct buf *queue)
{
    char path[NAME_MAX + 16];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    AUTO_DIR DIR *threads = opendir(path);
    for (const char *thread; threads && (thread = dir_next(threads));) {
        snprintf(path, sizeof path, "%s/children", thread);
        AUTO_BUF struct buf children = {.max = MIB(1)};
        if (file_read(dirfd(threads), path, &children) == 0)
            buf_append(queue, children.data, children.len);
    }
}

size_t proctree_visit(pid_t root, proctree_visitor *visit, void *context)
{
    AUTO_BUF struct buf queue = {.max = MIB(8)};
    queue_children(root, &queue);
    size_t count = 0;
    while (queue.len) {
        struct slice rest = buf_slice(&queue), word;
        uint64_t pid = 0;
        slice_split(&rest, ' ', &word);
        slice_to_u64(word, &pid);
        buf_consume(&queue, queue.len - rest.len);
        if (pid == 0 || pid > INT_MAX)
            continue;
        queue_children((pid_t)pid, &queue);
        visit((pid_t)pid, context);
        count++;
    }
    return count;
}

static void send_signal(pid_t pid, void *signal_number)
{
    kill(pid, *(int *)signal_number);
}

size_t proctree_signal(pid_t root, int signal_number)
{
    return proctree_visit(root, send_signal, &signal_number);
}
