#include "launcher/files.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/ids.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

struct job {
    int (*run)(struct job *job);
    int from_fd, to_fd;
    const char *name;
    struct replica replica;
    int (*work)(int from_fd, int to_fd);
    int errnum;
};

uint64_t files_room(int dir_fd)
{
    struct statvfs disk;
    if (fstatvfs(dir_fd, &disk) < 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    uint64_t reserve = min_u64((uint64_t)disk.f_blocks * disk.f_frsize / 16, MIB(256));
    return max_u64((uint64_t)disk.f_bavail * disk.f_frsize, reserve) - reserve;
}

void files_die_with(pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != parent)
        _exit(125);
}

/* In a child, because a process cannot leave a user namespace again. */
static int run_in_namespace(struct job *job)
{
    struct job *shared =
        mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return -1;
    *shared = *job;
    shared->errnum = ECANCELED;
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        struct err e;
        if (ids_enter_own_namespace(&(enum ids_mapping){0}, &e) < 0) {
            log_line("%s", e.cause);
            shared->errnum = EPERM;
            _exit(0);
        }
        files_die_with(parent);
        shared->errnum = job->run(shared) < 0 ? errno : 0;
        _exit(0);
    }
    if (child < 0 || waitpid(child, NULL, 0) < 0)
        shared->errnum = errno;
    *job = *shared;
    munmap(shared, sizeof *job);
    errno = job->errnum;
    return job->errnum ? -1 : 0;
}

static int run_copy(struct job *job)
{
    return replica_make(&job->replica, job->from_fd, job->to_fd);
}

int files_copy(const struct host *host, struct replica *r, int from_fd, int to_fd)
{
    r->rebases_ids = host->privileged;
    struct job job = {run_copy, from_fd, to_fd, .replica = *r};
    int status = host->privileged ? run_copy(&job) : run_in_namespace(&job);
    *r = job.replica;
    return status;
}

static int run_removal(struct job *job)
{
    return dir_remove_tree(job->from_fd, job->name);
}

int files_remove(const struct host *host, int parent_fd, const char *name)
{
    struct job job = {run_removal, parent_fd, .name = name};
    if (run_removal(&job) == 0)
        return 0;
    return host->privileged || (errno != EACCES && errno != EPERM) ? -1 : run_in_namespace(&job);
}

static int run_work(struct job *job)
{
    return job->work(job->from_fd, job->to_fd);
}

int files_with_rights(int (*work)(int from_fd, int to_fd), int from_fd, int to_fd)
{
    return run_in_namespace(&(struct job){run_work, from_fd, to_fd, .work = work});
}

int files_sync(int dir_fd)
{
    AUTO_FD int fd = dir_open(dir_fd, ".");
    return fd < 0 ? -1 : syncfs(fd);
}
