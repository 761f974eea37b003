#include "launcher/host.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/home_format.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "launcher/image.h"
#include "launcher/quota.h"
#include "launcher/vm_files.h"
#include "walls/caps.h"
#include "walls/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONTAINER_REMEDY                                                                           \
    "Run hutch as an ordinary user, or start this container with CAP_SYS_ADMIN and with its "      \
    "seccomp and AppArmor profiles off."

/* Root of a user namespace has too few ids to give boxes their own, and works as any user would. */
static int detect_privilege(struct host *host, struct err *e)
{
    host->privileged = geteuid() == 0 && ids_are_available();
    if (!host->privileged)
        return 0;
    if (!caps_has(CAP_SYS_ADMIN))
        err_set(e, &ERR_UNSUPPORTED, "root lacks CAP_SYS_ADMIN here, so it cannot make namespaces");
    else if (unshare(CLONE_NEWNS) < 0 || mount_stop_propagation(true) < 0)
        err_set(e, &ERR_UNSUPPORTED, "this host does not let root make a mount namespace: %m");
    else
        return 0;
    return err_remedy(e, CONTAINER_REMEDY);
}

static int choose_storage(struct host *host, struct err *e)
{
    const char *wanted = getenv("HUTCH_STORAGE");
    host->storage = host->privileged ? STORAGE_POOL : STORAGE_DIRECTORY;
    host->storage_forced = wanted && *wanted;
    if (!host->storage_forced)
        return 0;
    for (; host->storage <= STORAGE_DIRECTORY; host->storage++)
        if (strcmp(wanted, storage_kind_name(host->storage)) == 0)
            return 0;
    err_set(e, &ERR_USAGE, "HUTCH_STORAGE=%s cannot be used", wanted);
    return err_remedy(e, "Unset it, or set it to directory or, as root, to pool or image.");
}

static int choose_door(struct host *host, struct err *e)
{
    const char *wanted = getenv("HUTCH_DOOR");
    host->may_redirect = !wanted || !*wanted;
    if (host->may_redirect || strcmp(wanted, "listeners") == 0)
        return 0;
    err_set(e, &ERR_USAGE, "HUTCH_DOOR=%s cannot be used", wanted);
    return err_remedy(e, "Unset it, or set it to listeners.");
}

static int choose_templates(struct host *host, struct err *e)
{
    const char *wanted = getenv("HUTCH_TEMPLATES");
    host->uses_templates = !wanted || !*wanted;
    if (host->uses_templates || strcmp(wanted, "off") == 0)
        return 0;
    err_set(e, &ERR_USAGE, "HUTCH_TEMPLATES=%s cannot be used", wanted);
    return err_remedy(e, "Unset it, or set it to off.");
}

static int find_program_dir(struct host *host, struct err *e)
{
    if (!realpath("/proc/self/exe", host->program_dir))
        return err_sys(e, "find the launcher's own directory");
    *strrchr(host->program_dir, '/') = '\0';
    return 0;
}

static int open_log(void)
{
    struct stat st;
    int restart = stat(HOME_LOG, &st) == 0 && (uint64_t)st.st_size > MIB(4) ? O_TRUNC : 0;
    return open(HOME_LOG, O_WRONLY | O_CREAT | O_APPEND | restart | O_NOFOLLOW | O_CLOEXEC, 0600);
}

int host_open(struct host *host, const char *home_path, struct err *e)
{
    *host = (struct host){
        .uid = geteuid(), .gid = getegid(), .pool = POOL_INIT, .cpuinfo = {.max = MIB(8)}};
    if (detect_privilege(host, e) < 0 || choose_storage(host, e) < 0 || choose_door(host, e) < 0 ||
        choose_templates(host, e) < 0 || find_program_dir(host, e) < 0 ||
        home_open(home_path, &host->home, e) < 0 || home_format_check_stored(&host->home, e) < 0)
        return -1;
    if (image_shows_host_path(host->home.path)) {
        err_set(e, &ERR_USAGE, "every box could read the state directory %s", host->home.path);
        return err_remedy(e, "Set HUTCH_HOME to a directory outside /usr.");
    }
    if (fchdir(host->home.fd) < 0)
        return err_sys(e, "enter %s", host->home.path);
    static const char *const folders[] = {HOME_BOXES, HOME_IMAGES, HOME_SNAPSHOTS, HOME_STAGE,
                                          HOME_STATE};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        if (mkdir(folders[i], 0700) < 0 && errno != EEXIST)
            return err_sys(e, "make %s/%s", host->home.path, folders[i]);
    host->boxes_fd = dir_open(AT_FDCWD, HOME_BOXES);
    host->log_fd = open_log();
    if (host->boxes_fd < 0 || host->log_fd < 0)
        return err_sys(e, "open the files in %s", host->home.path);
    return 0;
}

static int prepare_pool(struct host *host, struct err *e)
{
    /* An old pool may hold boxes, so it is opened whatever new ones will use. */
    if (!host->privileged || (host->storage != STORAGE_POOL && !pool_exists()) ||
        pool_open(&host->pool, e) == 0 || host->storage != STORAGE_POOL)
        return 0;
    if (host->storage_forced)
        return -1;
    log_line("using no storage pool: %s. %s", e->cause, e->remedy);
    host->storage = STORAGE_IMAGE;
    return 0;
}

int host_prepare(struct host *host, struct err *e)
{
    if (file_read(AT_FDCWD, "/proc/cpuinfo", &host->cpuinfo) < 0)
        return err_sys(e, "read /proc/cpuinfo");
    if (syscall_filters_build(&host->filters, e) < 0)
        return -1;
    if (prepare_pool(host, e) < 0)
        return -1;
    if (host->pool.fd >= 0)
        quota_sweep(host->pool.fd);
    return 0;
}

static bool has_boxes(const struct host *host)
{
    AUTO_DIR DIR *boxes = dir_list(host->boxes_fd);
    return !boxes || dir_next(boxes);
}

/* One that cannot be opened may hold snapshots. */
static bool pool_is_spare(const struct host *host)
{
    if (host->pool.fd < 0)
        return false;
    AUTO_FD int folder = dir_open(host->pool.fd, HOME_SNAPSHOTS);
    if (folder < 0)
        return errno == ENOENT;
    AUTO_DIR DIR *snapshots = dir_list(folder);
    return snapshots && !dir_next(snapshots);
}

void host_tidy(struct host *host)
{
    if (has_boxes(host))
        return;
    image_remove_outdated(host);
    vm_files_tidy(host);
    if (pool_is_spare(host))
        pool_remove(&host->pool);
}
