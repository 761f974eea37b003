/* The ids that a user without root can give a box: their own, and their subordinate ones. */
#include "launcher/ids.h"

#include "base/fd.h"
#include "base/mem.h"
#include "launcher/tool.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_ours(struct slice owner, const char *name)
{
    uint64_t uid;
    return slice_equals(owner, name) || (slice_to_u64(owner, &uid) && uid == geteuid());
}

/* The first of our ranges that is large enough. Each line is OWNER:FIRST:COUNT. */
static int find_range(const char *path, unsigned *out, struct err *e)
{
    const struct passwd *account = getpwuid(geteuid());
    AUTO_BUF struct buf table = {.max = MIB(16)};
    if (account)
        file_read(AT_FDCWD, path, &table);
    for (struct slice rest = buf_slice(&table), line, owner, start; account && rest.len;) {
        slice_split(&rest, '\n', &line);
        slice_split(&line, ':', &owner);
        slice_split(&line, ':', &start);
        uint64_t first, count;
        if (is_ours(owner, account->pw_name) && slice_to_u64(start, &first) &&
            slice_to_u64(line, &count) && count >= IDS_PER_BOX &&
            first < UINT32_MAX - IDS_PER_BOX) {
            *out = (unsigned)first;
            return 0;
        }
    }
    err_set(e, &ERR_UNSUPPORTED, "%s gives you no range of %d subordinate ids", path, IDS_PER_BOX);
    return err_remedy(e,
                      "Run hutch as root, or install newuidmap (package uidmap) and take a range "
                      "that nobody has: sudo usermod --add-subuids 1000000-1065535 --add-subgids "
                      "1000000-1065535 %s",
                      account ? account->pw_name : "USER");
}

static int write_map(const char *tool, pid_t pid, unsigned own, unsigned first, struct err *e)
{
    const unsigned above = GUEST_UID + 1;
    const unsigned numbers[] = {(unsigned)pid, 0, first, GUEST_UID,     GUEST_UID,
                                own,           1, above, first + above, IDS_PER_BOX - above};
    char words[ARRAY_LEN(numbers)][12];
    const char *argv[ARRAY_LEN(numbers) + 2] = {tool};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        snprintf(words[i], sizeof words[i], "%u", numbers[i]);
        argv[i + 1] = words[i];
    }
    if (tool_run(argv, NULL, e) == 0)
        return 0;
    return err_remedy(e, "Run hutch as root, or install newuidmap and newgidmap (package uidmap) "
                         "and start hutch where setuid programs work.");
}

int ids_subordinate_namespace(struct err *e)
{
    unsigned first_uid = 0, first_gid = 0;
    if (find_range("/etc/subuid", &first_uid, e) < 0 ||
        find_range("/etc/subgid", &first_gid, e) < 0)
        return -1;
    /* newuidmap wants a living process. This one lives until the pipe closes. */
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return err_sys(e, "make a user namespace");
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (child == 0) {
        close(lifeline[1]);
        _exit(read(lifeline[0], &(char){0}, 1) != 0);
    }
    int fd = -1;
    if (child < 0) {
        ids_explain_refusal(e, "make a user namespace");
    } else if (write_map("newuidmap", child, geteuid(), first_uid, e) == 0 &&
               write_map("newgidmap", child, getegid(), first_gid, e) == 0) {
        AUTO_FREE char *path = mem_format("/proc/%d/ns/user", child);
        fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            ids_explain_refusal(e, "open the user namespace");
    }
    close(lifeline[0]);
    close(lifeline[1]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return fd;
}

int ids_check_subordinate(void)
{
    struct err e;
    AUTO_FD int fd = ids_subordinate_namespace(&e);
    if (fd >= 0)
        return 0;
    AUTO_BUF struct buf m = {.max = KIB(2)};
    msg_put_err(&m, &e);
    fd_write_all(STDOUT_FILENO, m.data, m.len);
    return 1;
}

int ids_enter_own_namespace(enum ids_mapping *out, struct err *e)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    struct err unused;
    AUTO_FD int subordinate = ids_subordinate_namespace(&unused);
    *out = subordinate < 0 ? IDS_SINGLE : IDS_SUBORDINATE;
    if (subordinate < 0 ? unshare(CLONE_NEWUSER) < 0 : setns(subordinate, CLONE_NEWUSER) < 0)
        return ids_explain_refusal(e, "enter a user namespace");
    return subordinate < 0 ? ids_map_self(uid, gid, e) : 0;
}
