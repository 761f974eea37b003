#include "launcher/image_job.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "launcher/image_job_root.h"
#include "launcher/memory_import.h"
#include "launcher/serve.h"
#include "launcher/tool.h"
#include "walls/caps.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GRACE_MS = 10000 }; /* to clear up after a job that was cancelled */

static void exec_helper(const struct image_launch *job, char **argv)
{
    argv[0] = mem_format("%s/hutch-image", job->host->program_dir);
    const int own[] = {job->link_fd, job->userns_fd};
    size_t count = job->userns_fd < 0 ? 1 : 2;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 &&
        fd_arrange(own, count, IMAGE_LINK_FD) == 0) {
        fd_close_others((const int[]){IMAGE_LINK_FD, IMAGE_USERNS_FD}, count);
        tool_exec_own(argv);
    }
    log_line("cannot start %s: %m", argv[0]);
    _exit(125);
}

/* A user's capabilities in its namespace would otherwise end with the exec. The helper drops them.
 */
static int pass_capabilities_on(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2];
    if (syscall(SYS_capget, &header, data) < 0)
        return -1;
    data[0].inheritable = data[0].permitted;
    if (syscall(SYS_capset, &header, data) < 0)
        return -1;
    for (unsigned capability = 0; capability < 32; capability++)
        if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) < 0)
            return -1;
    return 0;
}

static int take_ids(struct image_launch *job, struct err *e)
{
    const struct host *host = job->host;
    if (host->privileged) {
        job->ids = IMAGE_IDS_ROOT;
        return caps_survive_id_changes() < 0 ? err_sys(e, "prepare the image helper's ids") : 0;
    }
    enum ids_mapping mapping;
    if (ids_enter_own_namespace(&mapping, e) < 0)
        return -1;
    job->ids = mapping == IDS_SINGLE ? IMAGE_IDS_SINGLE : IMAGE_IDS_SUBORDINATE;
    return pass_capabilities_on() < 0 ? ids_explain_refusal(e, "prepare the image helper") : 0;
}

static int open_subject(struct image_launch *job, struct slice request, struct err *e)
{
    bool is_box = msg_has(request, LF_BOX);
    char id[BOX_ID_SIZE];
    if (job->kind == IMAGE_EXPORT && *job->snapshot)
        return source_open_snapshot(job->host, job->snapshot, &job->subject, e);
    if (job->kind != IMAGE_COMMIT || (!is_box && !msg_has(request, LF_SNAPSHOT)))
        return 0;
    if (!msg_get_str(request, is_box ? LF_BOX : LF_SNAPSHOT, id, sizeof id) || !box_id_is_valid(id))
        return err_set(e, &ERR_INVALID, "the request names no box or snapshot");
    return (is_box ? source_open_box : source_open_snapshot)(job->host, id, &job->subject, e);
}

/* This much is done before the launcher reads its next request. */
static int accept_job(struct image_launch *job, struct slice request, struct err *e)
{
    uint64_t kind = msg_get_u64(request, LF_JOB, 0);
    if (kind < IMAGE_PULL || kind > IMAGE_COLLECT)
        return err_set(e, &ERR_INVALID, "the image helper has no such job");
    job->kind = kind;
    if ((kind != IMAGE_IMPORT && kind != IMAGE_EXPORT) || !msg_has(request, LF_SNAPSHOT))
        return 0;
    if (!msg_get_str(request, LF_SNAPSHOT, job->snapshot, sizeof job->snapshot) ||
        !box_id_is_valid(job->snapshot))
        return err_set(e, &ERR_INVALID, "the request names no snapshot");
    if (kind == IMAGE_IMPORT)
        job->arrival_fd = memory_import_begin(job->host, job->snapshot, e);
    return kind == IMAGE_IMPORT && job->arrival_fd < 0 ? -1 : 0;
}

static int prepare(struct image_launch *job, struct slice request, struct err *e)
{
    if (open_subject(job, request, e) < 0 || take_ids(job, e) < 0 ||
        image_job_build_root(job, e) < 0)
        return -1;
    if (unshare(CLONE_NEWPID | CLONE_NEWIPC | (job->kind == IMAGE_PULL ? 0 : CLONE_NEWNET)) < 0)
        return ids_explain_refusal(e, "make the image helper's namespaces");
    return 0;
}

/* Stays beside the helper, to hold its ids and its subject, and to end it if it outlives its link.
 */
static void supervise(struct image_launch *job, struct slice request, struct err e)
{
    if (e.kind || prepare(job, request, &e) < 0)
        exec_helper(job,
                    (char *[]){NULL, IMAGE_REFUSE, (char *)e.kind->code, e.cause, e.remedy, NULL});
    pid_t helper = fork();
    if (helper == 0)
        exec_helper(
            job, (char *[]){NULL, mem_format("%d", job->kind), mem_format("%d", job->ids), NULL});
    int pidfd = helper < 0 ? -1 : (int)syscall(SYS_pidfd_open, helper, 0);
    if (pidfd < 0) {
        log_line("cannot start the image helper: %m");
        return;
    }
    struct pollfd watched[] = {{.fd = pidfd, .events = POLLIN},
                               {.fd = job->link_fd, .events = POLLRDHUP}};
    poll(watched, ARRAY_LEN(watched), -1);
    if (poll(watched, 1, GRACE_MS) <= 0)
        kill(helper, SIGKILL);
    int status;
    if (waitpid(helper, &status, 0) == helper && WIFSIGNALED(status))
        log_line("the image helper died of signal %d", WTERMSIG(status));
    if (job->arrival_fd >= 0)
        memory_import_tidy(job->host, job->snapshot);
}

void image_job_start(const struct host *host, struct slice request, int link_fd)
{
    struct image_launch job = {.host = host,
                               .link_fd = link_fd,
                               .userns_fd = -1,
                               .subject = SOURCE_INIT,
                               .arrival_fd = -1};
    struct err e;
    bool is_accepted = accept_job(&job, request, &e) == 0;
    pid_t supervisor = fork();
    if (supervisor == 0) {
        serve_leave(host, (const int[]){link_fd, job.arrival_fd}, 2);
        supervise(&job, request, is_accepted ? (struct err){0} : e);
        _exit(0);
    }
    fd_drop(&job.arrival_fd);
    if (supervisor < 0)
        log_line("cannot start the image helper: %m");
}
