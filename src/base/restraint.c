#include "base/restraint.h"

#include "base/fd.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int restraint_become(uid_t id)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (id != geteuid() && (setgroups(0, NULL) || setresgid(id, id, id) || setresuid(id, id, id)))
        return -1;
    if (syscall(SYS_capset, &header, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        return -1;
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

bool restraint_has_landlock(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
}

int restraint_new_ruleset(void)
{
    struct landlock_ruleset_attr handled = {.handled_access_fs = RESTRAINT_ALL_RIGHTS};
    return (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
}

int restraint_allow(int ruleset, const char *path, uint64_t rights)
{
    AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return 0;
    struct landlock_path_beneath_attr rule = {rights, fd};
    if (strcmp(path, "/proc") == 0) /* the leak checker lists its threads */
        rule.allowed_access |= LANDLOCK_ACCESS_FS_READ_DIR;
    return (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

int restraint_enforce(int ruleset)
{
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}
