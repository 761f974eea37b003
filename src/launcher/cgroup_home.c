#include "launcher/cgroup_home.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/text.h"
#include "launcher/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define OWN_LEAF "daemon"

const char *const CONTROLLER_NAMES[] = {"memory", "pids", "cpu", "cpuacct", "freezer"};

static const int64_t SCOPE_PATIENCE = SECONDS(10);

static struct slice field(struct slice line, int index)
{
    struct slice found = {0};
    for (int i = 0; i <= index; i++)
        slice_split(&line, ' ', &found);
    return found;
}

/* The kernel writes a space, a tab, a newline or a backslash as \ and three octal digits. */
static char *path_field(struct slice line, int index)
{
    char *path = slice_dup(field(line, index)), *to = path;
    for (const char *from = path; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

/* A mount stays listed when another covers it, and its path then leads to some other cgroup. */
static bool is_uppermost(struct slice line, const char *mount_point)
{
    struct statx found;
    uint64_t id;
    return statx(AT_FDCWD, mount_point, 0, STATX_MNT_ID, &found) == 0 &&
           (!(found.stx_mask & STATX_MNT_ID) ||
            (slice_to_u64(field(line, 0), &id) && id == found.stx_mnt_id));
}

/* Our cgroup's name in the hierarchy of this v1 controller, or in v2's for "". */
static char *own_cgroup(const char *controller)
{
    AUTO_BUF struct buf text = {.max = KIB(64)};
    file_read(AT_FDCWD, "/proc/self/cgroup", &text);
    for (struct slice rest = buf_slice(&text), line, part; slice_split(&rest, '\n', &line);) {
        slice_split(&line, ':', &part);
        slice_split(&line, ':', &part);
        if (text_list_has(part, ',', controller))
            return slice_dup(line);
    }
    return NULL;
}

static bool mounts_hierarchy(struct slice line, const char *controller)
{
    struct slice word = {0};
    while (line.len && !slice_equals(word, "-"))
        slice_split(&line, ' ', &word);
    if (!*controller)
        return slice_equals(field(line, 0), "cgroup2");
    return slice_equals(field(line, 0), "cgroup") && text_list_has(field(line, 2), ',', controller);
}

static char *own_directory(struct slice mountinfo, const char *controller)
{
    AUTO_FREE char *own = own_cgroup(controller);
    for (struct slice line; own && slice_split(&mountinfo, '\n', &line);) {
        if (!mounts_hierarchy(line, controller))
            continue;
        AUTO_FREE char *root = path_field(line, 3);
        AUTO_FREE char *mount_point = path_field(line, 4);
        const char *prefix = strcmp(root, "/") == 0 ? "" : root;
        if (text_path_is_within(own, prefix) && !strstr(own, "/..") &&
            is_uppermost(line, mount_point))
            return mem_format("%s%s", mount_point, own + strlen(prefix));
    }
    return NULL;
}

/* A v2 cgroup can pass controllers on only while it has no process of its own. */
static bool take_over(const char *directory)
{
    AUTO_FD int fd = directory ? dir_open(AT_FDCWD, directory) : -1;
    AUTO_BUF struct buf members = {.max = 32};
    AUTO_FREE char *only_us = mem_format("%d\n", getpid());
    if (fd < 0 || faccessat(fd, "cgroup.subtree_control", W_OK, 0) < 0)
        return false;
    bool is_top = faccessat(fd, "cgroup.type", F_OK, 0) < 0;
    if (!is_top && (file_read(fd, "cgroup.procs", &members) < 0 ||
                    !slice_equals(buf_slice(&members), only_us) ||
                    (mkdirat(fd, OWN_LEAF, 0755) < 0 && errno != EEXIST) ||
                    file_write(fd, OWN_LEAF "/cgroup.procs", "0") < 0))
        return false;
    /* The top one is the machine's own: use what it passes on, and change nothing. */
    for (int i = 0; !is_top && i < CGROUP_CPUACCT; i++)
        file_write(fd, "cgroup.subtree_control", "+%s", CONTROLLER_NAMES[i]);
    return true;
}

static bool has_systemd(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

/* In any other unit, systemd may take the controllers back, and the boxes' limits with them. */
static bool is_delegated(const char *directory)
{
    return !has_systemd() || getxattr(directory, "trusted.delegate", NULL, 0) > 0 ||
           getxattr(directory, "user.delegate", NULL, 0) > 0;
}

static int move_to_new_scope(struct err *e)
{
    if (!has_systemd())
        return err_set(e, &ERR_UNSUPPORTED, "ours is shared or read-only, and there is no systemd");
    char suffix[13];
    random_hex(suffix, sizeof suffix);
    AUTO_FREE char *unit = mem_format("hutchd-%s.scope", suffix);
    AUTO_FREE char *pid = mem_format("%d", getpid());
    const char *runtime_dir = getenv("XDG_RUNTIME_DIR");
    AUTO_FREE char *variable = runtime_dir ? mem_format("XDG_RUNTIME_DIR=%s", runtime_dir)
                                           : mem_format("XDG_RUNTIME_DIR=/run/user/%u", geteuid());
    /* clang-format off */
    const char *const call[] = {
        "busctl", geteuid() == 0 ? "--system" : "--user", "call", "org.freedesktop.systemd1",
        "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "StartTransientUnit",
        "ssa(sv)a(sa(sv))", unit, "fail", "5",
        "Description", "s", "hutch and its boxes",
        "PIDs", "au", "1", pid,
        "Delegate", "b", "true",
        "TasksMax", "t", "18446744073709551615",
        "CollectMode", "s", "inactive-or-failed",
        "0", NULL};
    /* clang-format on */
    if (tool_run(call, variable, e) < 0)
        return -1;
    /* The call only queues the move. */
    for (int64_t end = clock_steady_ms() + SCOPE_PATIENCE; clock_steady_ms() < end; usleep(1000)) {
        AUTO_FREE char *own = own_cgroup("");
        if (own && strstr(own, unit))
            return 0;
    }
    return err_set(e, &ERR_UNSUPPORTED, "systemd did not start %s", unit);
}

static void find_v2(struct slice mountinfo, struct cgroup_home *out)
{
    AUTO_FREE char *directory = own_directory(mountinfo, "");
    if (!directory || !is_delegated(directory) || !take_over(directory)) {
        struct err e;
        mem_drop(&directory);
        if (move_to_new_scope(&e) < 0) {
            log_line("boxes get no cgroup: %s", e.cause);
            return;
        }
        directory = own_directory(mountinfo, "");
        if (!take_over(directory)) {
            log_line("boxes get no cgroup: cannot take over the new scope: %m");
            return;
        }
    }
    AUTO_FREE char *path = mem_format("%s/cgroup.subtree_control", directory);
    AUTO_BUF struct buf text = {.max = KIB(1)};
    file_read(AT_FDCWD, path, &text);
    struct slice rest = buf_slice(&text), enabled;
    slice_split(&rest, '\n', &enabled);
    out->v2 = true;
    for (int i = 0; i < CGROUP_CONTROLLERS; i++)
        if (i == CGROUP_CPUACCT || text_list_has(enabled, ' ', CONTROLLER_NAMES[i]))
            out->path[i] = mem_strdup(directory);
}

void cgroup_home_find(struct cgroup_home *out)
{
    *out = (struct cgroup_home){0};
    AUTO_BUF struct buf mountinfo = {.max = MIB(64)};
    file_read(AT_FDCWD, "/proc/self/mountinfo", &mountinfo);
    bool has_v1 = false;
    for (int i = 0; i < (has_v1 ? CGROUP_KINDS : CGROUP_CONTROLLERS); i++) {
        out->path[i] = own_directory(buf_slice(&mountinfo), CONTROLLER_NAMES[i]);
        has_v1 = has_v1 || out->path[i];
        if (out->path[i] && access(out->path[i], W_OK) < 0)
            mem_drop(&out->path[i]);
    }
    if (!has_v1)
        find_v2(buf_slice(&mountinfo), out);
}
