#include "cli/doctor/apparmor.h"

#include "base/fd.h"
#include "base/fnv.h"
#include "base/mem.h"
#include "cli/launcher.h"
#include "tree/atomic_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROFILE_DIR "/etc/apparmor.d"

static const char TEMPLATE[] = {
#include "apparmor.inc"
    0};

bool apparmor_restricts_userns(void)
{
    uint64_t value = 0;
    file_read_u64(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", &value);
    return value != 0;
}

/* Even in quotes, AppArmor reads globs, variables and escapes: one could widen the grant. */
static int check_literal(const char *path, struct err *e)
{
    for (const unsigned char *c = (const unsigned char *)path; *c; c++) {
        if (!isalnum(*c) && *c < 0x80 && !strchr("/._-+~= ", *c)) {
            err_set(e, &ERR_UNSUPPORTED, "an AppArmor profile cannot safely name %s", path);
            return err_remedy(e,
                              "Install hutch under a path of letters, digits, spaces and ._-+~=");
        }
    }
    return 0;
}

static char *replaced(const char *text, const char *mark, const char *value)
{
    const char *at = strstr(text, mark);
    return mem_format("%.*s%s%s", (int)(at - text), text, value, at + strlen(mark));
}

static int write_profile(const struct apparmor_profile *profile, struct err *e)
{
    AUTO_FREE char *named = replaced(TEMPLATE, "@NAME@", profile->name);
    AUTO_FREE char *text = replaced(named, "@LAUNCHER@", profile->launcher);
    AUTO_FD int dir_fd = open(PROFILE_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return err_file(e, "cannot open " PROFILE_DIR);
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    if (atomic_file_begin(&file, dir_fd, profile->path, e) < 0)
        return -1;
    if (fd_write_all(file.fd, text, strlen(text)) < 0)
        return err_file(e, "cannot write %s", profile->path);
    return atomic_file_commit(&file, profile->name, 0644, profile->path, e);
}

static const char *find_parser(void)
{
    static const char *const places[] = {"/usr/sbin/apparmor_parser", "/sbin/apparmor_parser"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        if (access(places[i], X_OK) == 0)
            return places[i];
    return NULL;
}

static int load_profile(const char *parser, const char *path, struct err *e)
{
    char *const argv[] = {(char *)parser, "-r", (char *)path, NULL};
    pid_t pid;
    int status;
    errno = posix_spawn(&pid, parser, NULL, NULL, argv, (char *[]){NULL});
    if (errno || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return err_sys(e, "cannot run %s", parser);
    if (status == 0)
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "apparmor_parser could not load the profile");
    return err_remedy(e,
                      "Run this on the host itself, not in a container, with AppArmor 4 or later.");
}

int apparmor_install(struct apparmor_profile *out, struct err *e)
{
    if (geteuid() != 0) {
        err_set(e, &ERR_FORBIDDEN, "only root can install an AppArmor profile");
        return err_remedy(e, "Run `sudo hutch doctor --fix`.");
    }
    const char *parser = find_parser();
    if (!parser) {
        err_set(e, &ERR_UNSUPPORTED, "apparmor_parser is not installed");
        return err_remedy(e, "Install the apparmor package, then run this again.");
    }
    if (launcher_find(out->launcher, e) < 0 || check_literal(out->launcher, e) < 0)
        return -1;
    /* Each installation of hutch gets a profile of its own. packaging/deb uses the same name, since
     * AppArmor attaches neither of two profiles that claim one path. */
    snprintf(out->name, sizeof out->name, "hutch-launcher-%016" PRIx64, fnv_hash(out->launcher));
    snprintf(out->path, sizeof out->path, PROFILE_DIR "/%s", out->name);
    bool existed = access(out->path, F_OK) == 0;
    if (write_profile(out, e) < 0)
        return -1;
    if (load_profile(parser, out->path, e) == 0)
        return 0;
    if (!existed)
        unlink(out->path);
    return -1;
}
