#include "gate/confine.h"

#include "base/mem.h"
#include "base/restraint.h"
#include "base/text.h"

#include <assert.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_PATHS = 48 };

/* The resolver's files are replaced rather than rewritten when the machine changes networks, and a
 * rule holds on to the old file. So it is their directory that can be read. */
static const char *const OWN_PATHS[] = {
    "/etc",  "/dev/urandom", /* c-ares draws its query ids from it */
#ifdef __SANITIZE_ADDRESS__
    "/proc", "/usr",         "/proc/self/exe",
#endif
};

/* Where /etc/resolv.conf leads: to a service's own directory in /run, or else to just that file. */
static const char *resolver_path(char storage[PATH_MAX])
{
    if (!realpath("/etc/resolv.conf", storage))
        return "/etc";
    char *last = strrchr(storage, '/');
    if (text_path_is_within(storage, "/run") && !text_path_is_within(storage, "/run/user") &&
        last > storage + strlen("/run"))
        *last = '\0';
    return storage;
}

static int drop_rights(uid_t id, struct err *e)
{
    pid_t launcher = getppid();
    if (restraint_become(id) < 0)
        return err_sys(e, "give up the gate's rights");
    /* A change of id clears this. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != launcher)
        return err_set(e, &ERR_INTERNAL, "the launcher has gone");
    return 0;
}

const char *confine(uid_t id, const char *const *trust_paths, struct err *e)
{
    char storage[PATH_MAX];
    const char *paths[MAX_PATHS] = {0};
    size_t count = ARRAY_LEN(OWN_PATHS);
    memcpy(paths, OWN_PATHS, sizeof OWN_PATHS);
    paths[count++] = resolver_path(storage);
    for (; *trust_paths; trust_paths++) {
        assert(count < MAX_PATHS - 1);
        paths[count++] = *trust_paths;
    }
    bool has_landlock = restraint_has_landlock();
    if ((!has_landlock && confine_with_mounts(paths, e) < 0) || drop_rights(id, e) < 0 ||
        (has_landlock && confine_with_landlock(paths, e) < 0) || confine_system_calls(e) < 0)
        return NULL;
    return has_landlock ? "seccomp+landlock" : "seccomp+mounts";
}
