#include "loop/flush.h"

#include "base/fd.h"
#include "base/mem.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct flush {
    int answer_fd;
    struct watch answered;
    bool done;
    int failure;
};

/* The thread's alone, so that the two share no memory. */
struct errand {
    int fds[FLUSH_MAX_FILES];
    size_t count;
    int answer_fd;
};

static void errand_free(struct errand *errand)
{
    for (size_t i = 0; i < errand->count; i++)
        fd_drop(&errand->fds[i]);
    fd_drop(&errand->answer_fd);
    free(errand);
}

static void *run_errand(void *context)
{
    struct errand *errand = context;
    int failure = 0;
    for (size_t i = 0; i < errand->count && !failure; i++)
        failure = fsync(errand->fds[i]) < 0 ? errno : 0;
    send(errand->answer_fd, &failure, sizeof failure, MSG_NOSIGNAL);
    errand_free(errand);
    return NULL;
}

/* Takes answer_fd. */
static int start_errand(const int *fds, size_t count, int answer_fd)
{
    struct errand *errand = mem_zalloc(sizeof *errand);
    errand->answer_fd = answer_fd;
    int failure = 0;
    for (; errand->count < count && !failure; errand->count++) {
        errand->fds[errand->count] = fcntl(fds[errand->count], F_DUPFD_CLOEXEC, 0);
        failure = errand->fds[errand->count] < 0 ? errno : 0;
    }
    pthread_t thread;
    if (!failure && (failure = pthread_create(&thread, NULL, run_errand, errand)) == 0) {
        pthread_detach(thread);
        return 0;
    }
    errand_free(errand);
    errno = failure;
    return -1;
}

struct flush *flush_start(const int *fds, size_t count, struct task *owner, struct err *e)
{
    assert(count <= FLUSH_MAX_FILES);
    int pair[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0 ||
        start_errand(fds, count, pair[1]) < 0) {
        fd_drop(&pair[0]);
        err_sys(e, "start to sync a file");
        return NULL;
    }
    struct flush *flush = mem_zalloc(sizeof *flush);
    flush->answer_fd = pair[0];
    watch_init(&flush->answered, pair[0], EV_READ, owner);
    watch_enable(&flush->answered, true);
    return flush;
}

int flush_outcome(struct flush *flush, struct err *e)
{
    if (!flush->done) {
        ssize_t n = read(flush->answer_fd, &flush->failure, sizeof flush->failure);
        if (n < 0 && errno == EAGAIN)
            return 0;
        if (n != sizeof flush->failure)
            flush->failure = EIO;
        flush->done = true;
        watch_enable(&flush->answered, false);
    }
    errno = flush->failure;
    return flush->failure ? err_sys(e, "write to the disk") : 1;
}

void flush_release(struct flush **flush)
{
    if (!*flush)
        return;
    watch_drop(&(*flush)->answered);
    fd_drop(&(*flush)->answer_fd);
    mem_drop(flush);
}
