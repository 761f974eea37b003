#include "cli/doctor/checks.h"

#include "base/fd.h"
#include "base/mem.h"
#include "cli/daemon.h"
#include "cli/doctor/apparmor.h"
#include "cli/fields.h"
#include "cli/launcher.h"
#include "cli/local_policy.h"
#include "policy/review.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define THEN_RESTART ", then run `hutch daemon stop`."

json_t *checks_finding(const char *status, const char *fix, const char *fmt, ...)
{
    char detail[PATH_MAX + 256];
    va_list args;
    va_start(args, fmt);
    vsnprintf(detail, sizeof detail, fmt, args);
    va_end(args);
    return json_pack("{s:s,s:o,s:s?}", "status", status, "detail", json_lossy(slice_str(detail)),
                     "fix", fix);
}

void checks_add_row(json_t *list, const char *name, json_t *finding)
{
    json_t *row = json_pack("{s:s}", "name", name);
    json_object_update_new(row, finding);
    json_array_append_new(list, row);
}

static bool kernel_is_at_least(long major, long minor)
{
    struct utsname host;
    uname(&host);
    char *rest;
    long own_major = strtol(host.release, &rest, 10);
    long own_minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return own_major > major || (own_major == major && own_minor >= minor);
}

static json_t *check_kernel(const struct trial *trial)
{
    struct utsname host;
    uname(&host);
    if (kernel_is_at_least(5, 15))
        return checks_finding("ok", NULL, "Linux %s, %s", host.release, host.machine);
    return checks_finding(trial->worked ? "warn" : "fail", "Boot Linux 5.15 or later.",
                          "Linux %s is older than hutch supports", host.release);
}

static json_t *check_mode(const struct trial *trial)
{
    (void)trial;
    if (geteuid() == 0)
        return checks_finding("ok", NULL, "root: each box has host ids of its own");
    return checks_finding("ok", NULL, "rootless: boxes run as uid %u", geteuid());
}

static json_t *check_daemon(const struct trial *trial)
{
    const struct home *home = daemon_home(&(struct err){0});
    if (!trial->daemon || !home)
        return checks_finding("fail", NULL, "none could be started or reached");
    return checks_finding("ok", NULL, "version %s, pid %" PRId64 ", in %s",
                          field_text(trial->daemon, "version"),
                          json_integer_at(trial->daemon, "pid"), home->path);
}

static bool sysctl_is_zero(const char *path)
{
    uint64_t value;
    return file_read_u64(AT_FDCWD, path, &value) == 0 && value == 0;
}

static json_t *check_user_namespaces(const struct trial *trial)
{
    if (trial->box)
        return checks_finding("ok", NULL, "available");
    if (sysctl_is_zero("/proc/sys/user/max_user_namespaces"))
        return checks_finding("fail", "Run `sudo sysctl user.max_user_namespaces=16384`.",
                              "turned off by user.max_user_namespaces=0");
    if (geteuid() != 0 && sysctl_is_zero("/proc/sys/kernel/unprivileged_userns_clone"))
        return checks_finding(
            "fail", "Run hutch as root, or `sudo sysctl kernel.unprivileged_userns_clone=1`.",
            "kept for root by kernel.unprivileged_userns_clone=0");
    if (geteuid() != 0 && apparmor_restricts_userns())
        return checks_finding("fail", "Run `sudo hutch doctor --fix` once" THEN_RESTART,
                              "restricted by " APPARMOR_SYSCTL "=1");
    return checks_finding("warn", NULL, "no sysctl forbids them, but a container's filter may");
}

static json_t *check_cgroups(const struct trial *trial)
{
    const json_t *enforced = json_object_get(trial->box, "enforced");
    if (!enforced)
        return NULL;
    struct statfs fs;
    bool v2 = statfs("/sys/fs/cgroup", &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC;
    if (field_is(enforced, "cpus", "cgroup") && field_is(enforced, "memory", "cgroup") &&
        field_is(enforced, "pids", "cgroup"))
        return checks_finding("ok", NULL, "v%d, limiting CPU, memory and processes", v2 ? 2 : 1);
    const char *fix = "Give hutch a cgroup that it may write to" THEN_RESTART;
    if (geteuid() != 0 && v2)
        fix = "Use a systemd login whose user@.service has `Delegate=cpu memory pids`" THEN_RESTART;
    else if (geteuid() != 0)
        fix = "Run hutch as root, or boot with cgroup v2, which systemd delegates to users.";
    return checks_finding("warn", fix,
                          "v%d, not all delegated; limits use cpus: %s, memory: %s, pids: %s",
                          v2 ? 2 : 1, field_text(enforced, "cpus"), field_text(enforced, "memory"),
                          field_text(enforced, "pids"));
}

bool checks_has_program(const char *name)
{
    static const char *const places[] = {"/usr/sbin", "/sbin", "/usr/bin", "/bin"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *path = mem_format("%s/%s", places[i], name);
        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

static json_t *check_storage(const struct trial *trial)
{
    const json_t *enforced = json_object_get(trial->box, "enforced");
    if (!enforced)
        return NULL;
    if (field_is(enforced, "storage", "image")) {
        bool could_pool = kernel_is_at_least(6, 7) && !checks_has_program("mkfs.btrfs");
        return checks_finding(could_pool ? "warn" : "ok",
                              could_pool ? "For a shared pool, install btrfs-progs" THEN_RESTART
                                         : NULL,
                              "an ext4 image for each box, with a hard limit%s",
                              could_pool ? "; mkfs.btrfs is missing" : "");
    }
    if (field_is(enforced, "disk", "quota"))
        return checks_finding("ok", NULL, "%s, with a hard limit for each box",
                              field_text(enforced, "storage"));
    const char *fix = "For a hard limit, use --disk-in-memory or run hutch as root.";
    if (geteuid() == 0 && !checks_has_program("mkfs.ext4"))
        fix = "Install e2fsprogs for mkfs.ext4, and btrfs-progs for mkfs.btrfs" THEN_RESTART;
    else if (geteuid() == 0)
        fix = "Unset HUTCH_STORAGE and make loop devices available" THEN_RESTART;
    return checks_finding("warn", fix,
                          "a directory whose size is polled, so a box can overshoot --disk");
}

/* Only the launcher can try: AppArmor may allow user namespaces to it alone. */
static int try_subordinate_ids(struct err *e)
{
    char path[PATH_MAX];
    int ends[2];
    if (launcher_find(path, e) < 0)
        return -1;
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        return err_sys(e, "cannot run %s", path);
    if (child == 0) {
        if (dup2(ends[1], STDOUT_FILENO) >= 0)
            execv(path, (char *const[]){path, "--check-ids", NULL});
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    AUTO_FD int verdict = ends[0];
    AUTO_BUF struct buf message = {.max = KIB(4)};
    while (fd_read_into(verdict, &message, KIB(1)) > 0)
        continue;
    int status = -1;
    waitpid(child, &status, 0);
    if (msg_get_err(buf_slice(&message), e) < 0)
        return -1;
    return status == 0 ? 0 : err_set(e, &ERR_INTERNAL, "%s could not try them", path);
}

static json_t *check_subordinate_ids(const struct trial *trial)
{
    (void)trial;
    struct err e;
    if (geteuid() == 0)
        return checks_finding("ok", NULL, "root needs none");
    if (try_subordinate_ids(&e) == 0)
        return checks_finding("ok", NULL,
                              "mapped, so --root and an image's USER work in OCI images");
    return checks_finding("warn", e.remedy, "--root is refused, and images have one user: %s",
                          e.cause);
}

static json_t *check_manifest(const struct trial *trial)
{
    (void)trial;
    AUTO_LOCAL_POLICY struct local_policy policy = {0};
    struct err e;
    bool parsed = local_policy_read_manifest(&policy, &e) == 0;
    if (parsed && !policy.manifest)
        return checks_finding("ok", NULL, "none, so nothing limits what you may grant");
    AUTO_JSON json_t *warnings = parsed ? policy_check(policy.manifest, NULL, &e) : NULL;
    if (!warnings)
        return checks_finding("fail", e.remedy, "%s", e.cause);
    if (json_array_size(warnings))
        return checks_finding("warn", "Read them with `hutch policy check`.",
                              "valid, with warnings");
    return checks_finding("ok", NULL, "valid");
}

static json_t *check_gate(const struct trial *trial)
{
    const char *confinement = field_text(json_object_get(trial->box, "enforced"), "gate");
    if (!trial->box)
        return NULL;
    if (strcmp(confinement, "none") == 0)
        return checks_finding("warn", "Read daemon.log in HUTCH_HOME.",
                              "not running, so nothing gets out");
    if (strstr(confinement, "landlock"))
        return checks_finding("ok", NULL, "confined by %s", confinement);
    return checks_finding("warn", "Boot a kernel with landlock in its lsm= list" THEN_RESTART,
                          "confined by %s, without Landlock", confinement);
}

static json_t *check_redirect(const struct trial *trial)
{
    if (!trial->box)
        return NULL;
    if (field_is(json_object_get(trial->box, "enforced"), "network", "redirect"))
        return checks_finding("ok", NULL, "works, so allowing a port takes none from the box");
    return checks_finding(
        "warn", "Unset HUTCH_DOOR, and load the modules nft_redir and nft_chain_nat" THEN_RESTART,
        "unavailable: the box's init listens on each allowed port instead");
}

static json_t *check_box(const struct trial *trial)
{
    if (trial->worked)
        return checks_finding("ok", NULL, "made one and ran `true` in it");
    return checks_finding("fail", NULL,
                          trial->box ? "made one, but `true` failed" : "none could be made");
}

json_t *checks_make(const struct trial *trial)
{
    static const struct {
        const char *name;
        json_t *(*check)(const struct trial *trial); /* NULL if it cannot tell */
        /* A sandbox has other means than a container, and tells nothing of those. */
        enum { OF_ALL, OF_THIS_MACHINE, OF_CONTAINERS } scope;
    } checks[] = {
        {"kernel", check_kernel, OF_THIS_MACHINE},
        {"mode", check_mode, OF_THIS_MACHINE},
        {"daemon", check_daemon, OF_ALL},
        {"user namespaces", check_user_namespaces, OF_THIS_MACHINE},
        {"cgroups", check_cgroups, OF_CONTAINERS},
        {"storage", check_storage, OF_THIS_MACHINE},
        {"subordinate ids", check_subordinate_ids, OF_THIS_MACHINE},
        {"manifest", check_manifest, OF_ALL},
        {"gate", check_gate, OF_ALL},
        {"redirect", check_redirect, OF_CONTAINERS},
        {"box", check_box, OF_ALL},
        {"gvisor", checks_gvisor, OF_THIS_MACHINE},
        {"microvm", checks_microvm, OF_THIS_MACHINE},
        {"microvm kernel", checks_microvm_kernel, OF_THIS_MACHINE},
    };
    json_t *list = json_array();
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        if (checks[i].scope != OF_ALL && checks_are_of_cluster(trial))
            continue;
        if (checks[i].scope == OF_CONTAINERS && trial->box &&
            !field_is(trial->box, "isolation", "container"))
            continue;
        json_t *found = checks[i].check(trial);
        checks_add_row(list, checks[i].name,
                       found ? found : checks_finding("warn", NULL, "unknown without a box"));
    }
    if (checks_are_of_cluster(trial))
        checks_add_cluster(trial, list);
    return list;
}
