#include "guest/settings.h"

#include "base/mem.h"
#include "guest/brand.h"
#include "guest/in_pod.h"
#include "guest/place.h"
#include "wire/frame.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct settings current;

const struct settings *settings(void)
{
    return &current;
}

/* The guest holds several descriptors for each command. Returns the limit as it was. */
static rlim_t raise_open_files(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_cur;
}

/* Among a thousand busy equals the guest would wait seconds for each turn, so commands yield to it.
 * Inside a CPU cgroup that costs them nothing; outside one they yield to the host's work too. */
static int choose_niceness(void)
{
    bool has_cpu_cgroup = access("/sys/fs/cgroup/cpu.max", F_OK) == 0 ||
                          access("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", F_OK) == 0;
    return has_cpu_cgroup ? 19 : 10;
}

/* A microVM has every id, but its image's files may all be the usual user's. */
static bool can_have_files(uid_t uid)
{
    struct stat top;
    if (uid == GUEST_UID || getuid() != 0)
        return uid == GUEST_UID;
    return uid == 0 || !current.caches_files || stat("/", &top) < 0 || top.st_uid != GUEST_UID;
}

/* Resolved once, before any command can change the tables. */
static void take_image_user(struct slice spec)
{
    struct user wanted = {0};
    struct err unused;
    const char *problem = NULL, *fix = "";
    if (spec.len && user_find(spec, &wanted, &unused) < 0) {
        problem = "which it has no account for";
    } else if (wanted.uid == 0 && !current.allow_root) {
        problem = "but the box has no --root";
    } else if (!can_have_files(wanted.uid)) {
        problem = "which needs subordinate ids";
        fix = "; see `hutch doctor`";
    } else if (getuid() == 0 && spec.len) {
        current.user = wanted;
        user_add_memberships(&current.user);
    }
    current.wanted_uid = wanted.uid;
    struct slice shown = spec.len ? slice_of(spec.ptr, min_u64(spec.len, 64)) : slice_str("root");
    if (problem)
        snprintf(current.user_warning, sizeof current.user_warning,
                 "the image wants to run as %.*s, %s, so commands run as uid %d%s", (int)shown.len,
                 shown.ptr, problem, GUEST_UID, fix);
}

static void move_home(void)
{
    current.at_home = true;
    current.user = (struct user){.uid = GUEST_UID, .gid = GUEST_UID};
    current.user_warning[0] = '\0';
    free(current.cwd);
    current.cwd = mem_strdup(USER_HOME);
}

void settings_take(struct slice hello)
{
    if (current.known && !msg_get_u64(hello, GF_ANEW, 0))
        return;
    rlim_t open_files = current.known ? current.open_files : raise_open_files();
    free(current.cwd);
    buf_free(&current.hello);
    current = (struct settings){.known = true, .hello.max = FRAME_MAX_PAYLOAD};
    current.is_restorable = msg_get_u64(hello, GF_RESTORABLE, 0) != 0;
    current.caches_files = current.is_restorable && !brands_are_used();
    current.allow_root = msg_get_u64(hello, GF_ALLOW_ROOT, 0) != 0;
    /* On a node's own kernel, the limit would count the processes of all its pods. */
    if (!in_pod() || brands_are_used())
        current.max_processes = msg_get_u64(hello, GF_MAX_PROCESSES, 0);
    current.output_budget = max_u64(msg_get_u64(hello, GF_OUTPUT_BUDGET, MIB(64)), MIB(2));
    current.open_files = open_files;
    current.niceness = choose_niceness();
    struct slice cwd = msg_get(hello, GF_CWD);
    current.cwd = cwd.len ? slice_dup(cwd) : NULL;
    if (!current.cwd)
        current.cwd = mem_strdup("/");
    current.has_image_user = msg_has(hello, GF_IMAGE_USER);
    current.user = (struct user){.uid = GUEST_UID, .gid = GUEST_UID};
    current.wanted_uid = GUEST_UID;
    if (current.has_image_user)
        take_image_user(msg_get(hello, GF_IMAGE_USER));
    if (msg_get_u64(hello, GF_AT_HOME, 0))
        move_home();
    buf_append(&current.hello, hello.ptr, hello.len);
}

static bool describes_root(struct slice entry)
{
    static const char *const roots[] = {"HOME=/root", "HOME=/root/", "HOME=/", "USER=root",
                                        "LOGNAME=root"};
    for (size_t i = 0; i < ARRAY_LEN(roots); i++)
        if (slice_equals(entry, roots[i]))
            return true;
    return false;
}

bool settings_next_variable_for(uid_t uid, struct slice *hello, struct slice *entry)
{
    while (msg_next(hello, GF_USER_ENV, entry))
        if (uid == current.wanted_uid || (uid == current.user.uid && !describes_root(*entry)))
            return true;
    return false;
}

const char *settings_ensure_cwd(void)
{
    if (access(current.cwd, F_OK) == 0 || mkdir(current.cwd, 0755) < 0)
        return current.cwd;
    if (lchown(current.cwd, current.user.uid, current.user.gid) < 0)
        rmdir(current.cwd);
    else
        place_mark(AT_FDCWD, current.cwd);
    return current.cwd;
}
