#include "launcher/vmm.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/kvm.h"
#include "wire/msg.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const int64_t PATIENCE = SECONDS(10);

static const struct kind {
    const char *name, *program, *variable, *package, *greeting;
} KINDS[] = {
    [WALLS_GVISOR] = {"runsc", "runsc", "HUTCH_RUNSC", "runsc", "runsc version "},
    [WALLS_MICROVM] = {"QEMU", "qemu-system-x86_64", "HUTCH_QEMU", "qemu-system-x86",
                       "QEMU emulator version "},
};

const char *vmm_name(enum walls walls)
{
    return KINDS[walls].name;
}

static int advise(const struct kind *kind, struct err *e)
{
    return err_remedy(e,
                      "Install it (`apt-get install %s`), or name it in %s and run `hutch daemon "
                      "stop`.",
                      kind->package, kind->variable);
}

static bool is_program(const char *path, char resolved[PATH_MAX])
{
    struct stat st;
    return path[0] == '/' && realpath(path, resolved) && stat(resolved, &st) == 0 &&
           S_ISREG(st.st_mode) && access(resolved, X_OK) == 0;
}

static int locate(const struct kind *kind, char path[PATH_MAX], struct err *e)
{
    static const char *const places[] = {"/usr/local/bin", "/usr/bin", "/usr/local/sbin",
                                         "/usr/sbin"};
    const char *named = getenv(kind->variable);
    if (named && *named) {
        if (is_program(named, path))
            return 0;
        err_set(e, &ERR_UNSUPPORTED, "%s=%s is not the full path of a program", kind->variable,
                named);
        return advise(kind, e);
    }
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *candidate = mem_format("%s/%s", places[i], kind->program);
        if (is_program(candidate, path))
            return 0;
    }
    err_set(e, &ERR_UNSUPPORTED, "%s is not installed", kind->program);
    return advise(kind, e);
}

static void become_version_query(const char *path, int output_fd)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    const int fds[] = {open("/dev/null", O_RDONLY | O_CLOEXEC), output_fd, output_fd};
    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 &&
        fd_arrange(fds, ARRAY_LEN(fds), 0) == 0 && close_range(ARRAY_LEN(fds), ~0U, 0) == 0)
        execve(path, (char *const[]){(char *)path, "--version", NULL}, (char *const[]){NULL});
    _exit(127);
}

/* Collects what it says until a line is whole, or time is up. */
static void ask_version(const char *path, struct buf *said)
{
    int output[2];
    if (pipe2(output, O_CLOEXEC) < 0)
        return;
    AUTO_FD int reader = output[0];
    pid_t child = fork();
    if (child == 0)
        become_version_query(path, output[1]);
    close(output[1]);
    if (child < 0)
        return;
    int64_t give_up = clock_steady_ms() + PATIENCE;
    for (int64_t left; !strchr(buf_str(said), '\n') && (left = give_up - clock_steady_ms()) > 0;)
        if (poll(&(struct pollfd){reader, POLLIN, 0}, 1, (int)left) <= 0 ||
            fd_read_into(reader, said, KIB(1)) <= 0)
            break;
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

/* The first word after the greeting: a distribution's own revision changes no format. */
static bool parse_version(const struct kind *kind, const char *said, char version[SAVED_TEXT_SIZE])
{
    size_t skipped = strlen(kind->greeting), len = 0;
    if (strncmp(said, kind->greeting, skipped) != 0 || !strchr(said, '\n'))
        return false;
    while (isgraph((unsigned char)said[skipped + len]))
        len++;
    return len > 0 && slice_to_str(slice_of(said + skipped, len), version, SAVED_TEXT_SIZE);
}

static char *name_memo(const char *path)
{
    struct stat st = {0};
    stat(path, &st);
    const int64_t identity[] = {(int64_t)st.st_ino, st.st_size, st.st_ctim.tv_sec,
                                st.st_ctim.tv_nsec};
    struct checksum sum = checksum_of(slice_of(identity, sizeof identity));
    return mem_format(HOME_VERSIONS "/%s", checksum_format(sum).text);
}

int vmm_find(enum walls walls, struct vmm *out, struct err *e)
{
    const struct kind *kind = &KINDS[walls];
    if (locate(kind, out->path, e) < 0)
        return -1;
    AUTO_FREE char *memo = name_memo(out->path);
    AUTO_BUF struct buf remembered = {.max = KIB(4)}, said = {.max = KIB(4)};
    if (file_read(AT_FDCWD, memo, &remembered) == 0 &&
        parse_version(kind, buf_str(&remembered), out->version))
        return 0;
    ask_version(out->path, &said);
    if (!parse_version(kind, buf_str(&said), out->version)) {
        err_set(e, &ERR_UNSUPPORTED, "%s does not answer --version as %s does", out->path,
                kind->name);
        return advise(kind, e);
    }
    mkdir(HOME_VERSIONS, 0700);
    file_create(AT_FDCWD, memo, 0600, buf_slice(&said));
    return 0;
}

int vmm_probe(struct slice request, struct buf *answer, struct err *e)
{
    uint64_t walls = msg_get_u64(request, LF_WALLS, 0);
    struct vmm vmm;
    if (walls == WALLS_NAMESPACES)
        return 0;
    if (walls > WALLS_MICROVM)
        return err_set(e, &ERR_INVALID, "the request names no walls");
    if (vmm_find((enum walls)walls, &vmm, e) < 0)
        return -1;
    msg_put_str(answer, LF_VERSION, vmm.version);
    struct err why;
    if (walls == WALLS_MICROVM && kvm_check(&why) < 0) {
        AUTO_BUF struct buf nested = {.max = KIB(1)};
        msg_put_err(&nested, &why);
        msg_put(answer, LF_NO_KVM, buf_slice(&nested));
    }
    return 0;
}
