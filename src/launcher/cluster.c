#include "launcher/cluster.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "launcher/tool.h"
#include "wire/cluster.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAVING_MS = 3000 };

static pid_t cluster;

/* Whether the path follows the key, as a whole, in YAML or in JSON. */
static bool names_as_kubeconfig(const char *manifest, const char *path)
{
    for (const char *at = manifest; (at = strstr(at, "kubeconfig"));) {
        at += strlen("kubeconfig");
        at += strspn(at, "\"': \t\r\n");
        if (strncmp(at, path, strlen(path)) == 0 && strchr("\"' \t\r\n,}", at[strlen(path)]))
            return true;
    }
    return false;
}

/* The daemon says which file it is, but must not get a file of its own choosing opened by root. */
static int open_kubeconfig(const struct host *host, struct slice request, struct err *e)
{
    char path[PATH_MAX];
    AUTO_FD int manifest = -1;
    AUTO_BUF struct buf text = {.max = MIB(4)};
    if (!msg_get_str(request, LF_VALUE, path, sizeof path) || *path != '/' ||
        home_open_manifest(&host->home, &manifest, e) < 0)
        return -1;
    while (manifest >= 0 && fd_read_into(manifest, &text, KIB(64)) > 0)
        continue;
    AUTO_FD int fd = names_as_kubeconfig(buf_str(&text), path)
                         ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                         : -1;
    struct stat st;
    return fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) ? fd_take(&fd) : -1;
}

static void exec_cluster(const struct host *host, int link_fd, int kubeconfig_fd, int dir_fd)
{
    char *argv[] = {mem_format("%s/hutch-cluster", host->program_dir),
                    mem_format("%u", host->privileged ? IDS_CLUSTER : geteuid()), NULL};
    int nothing = open("/dev/null", O_RDWR);
    /* Unless the launcher is detached, its stderr is what a service manager or a cluster keeps. */
    const int own[] = {nothing, nothing, STDERR_FILENO, [CLUSTER_LINK_FD] = link_fd,
                       [CLUSTER_KUBECONFIG_FD] = kubeconfig_fd < 0 ? nothing : kubeconfig_fd};
    if (setsid() > 0 && fchdir(dir_fd) == 0 && fd_arrange(own, ARRAY_LEN(own), STDIN_FILENO) == 0) {
        fd_close_others((const int[]){CLUSTER_LINK_FD, CLUSTER_KUBECONFIG_FD}, 2);
        tool_exec_own_with(argv, "KUBERNETES_SERVICE_");
    }
    log_line("cannot start %s: %m", argv[0]);
    _exit(125);
}

int cluster_start(const struct host *host, struct slice request, int link_fd, struct err *e)
{
    cluster_stop();
    AUTO_FD int dir_fd = dir_make_path(host->home.fd, HOME_CLUSTER, 0700);
    if (dir_fd < 0 || (host->privileged && fchown(dir_fd, IDS_CLUSTER, IDS_CLUSTER) < 0))
        return err_sys(e, "make %s/" HOME_CLUSTER, host->home.path);
    AUTO_FD int kubeconfig_fd = open_kubeconfig(host, request, &(struct err){0});
    cluster = fork();
    if (cluster == 0)
        exec_cluster(host, link_fd, kubeconfig_fd, dir_fd);
    return cluster < 0 ? err_sys(e, "start hutch-cluster") : 0;
}

void cluster_note_exit(pid_t pid, int status)
{
    if (pid != cluster)
        return;
    cluster = 0;
    if (WIFSIGNALED(status))
        log_line("hutch-cluster died of signal %d", WTERMSIG(status));
}

void cluster_stop(void)
{
    if (cluster <= 0)
        return;
    AUTO_FD int process = (int)syscall(SYS_pidfd_open, cluster, 0);
    if (process >= 0)
        poll(&(struct pollfd){process, POLLIN, 0}, 1, LEAVING_MS);
    /* Waited for, so that two never share the directory or a pod. */
    if (kill(cluster, SIGKILL) == 0)
        waitpid(cluster, NULL, 0);
    cluster = 0;
}
