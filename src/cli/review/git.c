#include "cli/review/git.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "cli/project/host_git.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 48, MAX_CPU_SECONDS = 300, EXIT_NOT_READY = 254 };

const struct err_kind ERR_NO_GIT = {"unsupported", 422, "Install git."};

static const char *const GUARDS[] = {
    "--no-pager",           "-c", "core.hooksPath=/dev/null", "-c",
    "core.fsmonitor=false", "-c", "protocol.allow=never",
};
static const char *const ISOLATION[] = {
    "GIT_CONFIG_NOSYSTEM=1",    "GIT_CONFIG_GLOBAL=/dev/null",
    "GIT_ATTR_NOSYSTEM=1",      "GIT_NO_REPLACE_OBJECTS=1",
    "GIT_NO_LAZY_FETCH=1",      "GIT_TERMINAL_PROMPT=0",
    "GIT_COMMITTER_NAME=hutch", "GIT_COMMITTER_EMAIL=hutch@localhost",
};
static const char *const WHERE_SETTINGS_ARE[] = {
    "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
};

struct words {
    const char *at[MAX_WORDS + 1];
    size_t count;
};

static void add(struct words *words, const char *word)
{
    if (words->count == MAX_WORDS)
        abort();
    words->at[words->count++] = word;
}

static void inherit(struct words *environment, const char *name)
{
    size_t len = strlen(name);
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, name, len) == 0 && (*entry)[len] == '=') {
            add(environment, *entry);
            return;
        }
    }
}

int git_prepare(const struct scratch *scratch, bool sha256, struct err *e)
{
    AUTO_FREE char *config = mem_format("[core]\nrepositoryformatversion = 1\nbare = true\n"
                                        "bigFileThreshold = 32m\n[pack]\nthreads = 1\n"
                                        "[extensions]\nobjectformat = %s\n",
                                        sha256 ? "sha256" : "sha1");
    static const char *const directories[] = {"objects/info", "objects/pack", "refs", "info"};
    const char *const files[][2] = {{"HEAD", "ref: refs/heads/unborn\n"},
                                    {"info/attributes", "*.text diff\n*.data -diff\n"},
                                    {"config", config}};
    for (size_t i = 0; i < ARRAY_LEN(directories); i++) {
        AUTO_FD int fd = dir_make_path(scratch->fd, directories[i], 0700);
        if (fd < 0)
            return err_sys(e, "cannot make a directory in HUTCH_HOME");
    }
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        if (file_create(scratch->fd, files[i][0], 0600, slice_str(files[i][1])) < 0)
            return err_sys(e, "cannot make a file in HUTCH_HOME");
    return 0;
}

static bool lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = min_u64(limit.rlim_cur, most);
    return setrlimit(resource, &limit) == 0;
}

/* Root must not leave files of its own in another user's repository. */
static bool become_owner(const char *git_dir)
{
    struct stat st;
    if (stat(git_dir, &st) < 0)
        return false;
    return geteuid() != 0 || st.st_uid == 0 ||
           (setgroups(0, NULL) == 0 && setgid(st.st_gid) == 0 && setuid(st.st_uid) == 0);
}

__attribute__((noreturn)) static void become_git(const char *program, const struct scratch *scratch,
                                                 const struct git_call *call, const int fds[3])
{
    struct words argv = {0}, environment = {0};
    add(&argv, "git");
    add(&environment, "LC_ALL=C");
    add(&environment, mem_format("GIT_DIR=%s", call->git_dir ? call->git_dir : "."));
    if (call->place == GIT_READ_SETTINGS) {
        for (size_t i = 0; i < ARRAY_LEN(WHERE_SETTINGS_ARE); i++)
            inherit(&environment, WHERE_SETTINGS_ARE[i]);
    } else {
        for (size_t i = 0; i < ARRAY_LEN(GUARDS); i++)
            add(&argv, GUARDS[i]);
        for (size_t i = 0; i < ARRAY_LEN(ISOLATION); i++)
            add(&environment, ISOLATION[i]);
    }
    for (const char *const *word = call->argv; *word; word++)
        add(&argv, *word);

    sigset_t none;
    sigemptyset(&none);
    bool placed = call->place == GIT_IN_REPOSITORY ? chdir("/") == 0 && become_owner(call->git_dir)
                                                   : fchdir(scratch->fd) == 0;
    if (!placed || fd_arrange(fds, 3, STDIN_FILENO) < 0 ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0 || !lower_limit(RLIMIT_CORE, 0) ||
        !lower_limit(RLIMIT_CPU, MAX_CPU_SECONDS) || !lower_limit(RLIMIT_FSIZE, GIB(2)) ||
        !lower_limit(RLIMIT_DATA, GIB(1)))
        _exit(EXIT_NOT_READY);
    execve(program, (char *const *)argv.at, (char *const *)environment.at);
    _exit(EXIT_NOT_READY);
}

static int explain(const struct git_call *call, int status, int errors_fd, struct err *e)
{
    char said[300];
    ssize_t len = pread(errors_fd, said, sizeof said, 0);
    struct slice rest = slice_of(said, len > 0 ? (size_t)len : 0), line;
    slice_split(&rest, '\n', &line);
    if (WIFSIGNALED(status))
        return err_set(e, &ERR_IO, "%s: git was ended (%s)", call->failure,
                       strsignal(WTERMSIG(status)));
    if (line.len == 0)
        return err_set(e, &ERR_IO, "%s: git ended with status %d", call->failure, call->status);
    return err_set(e, &ERR_IO, "%s: git says \"%.*s\"", call->failure, (int)line.len, line.ptr);
}

int git_run(const struct scratch *scratch, struct git_call *call, struct err *e)
{
    const char *program = host_git_path();
    if (!program)
        return err_set(e, &ERR_NO_GIT, "%s: there is no git in /usr/bin or /usr/local/bin",
                       call->failure);
    AUTO_FD int output_fd = scratch_file(scratch, NULL, e);
    if (output_fd < 0)
        return -1;
    AUTO_FD int nothing_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_FD int errors_fd = memfd_create("git-errors", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (nothing_fd < 0 || errors_fd < 0 || ftruncate(errors_fd, KIB(64)) < 0 ||
        fcntl(errors_fd, F_ADD_SEALS, F_SEAL_GROW) < 0 ||
        (call->input_fd && lseek(call->input_fd, 0, SEEK_SET) < 0))
        return err_sys(e, "cannot run git");
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0)
        become_git(program, scratch, call,
                   (int[]){call->input_fd ? call->input_fd : nothing_fd, output_fd, errors_fd});
    int status;
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ||
        lseek(output_fd, 0, SEEK_SET) < 0 ||
        ftruncate(errors_fd, lseek(errors_fd, 0, SEEK_CUR)) < 0)
        return err_sys(e, "cannot run git");
    call->status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (call->status < 0 || call->status > call->highest_success)
        return explain(call, status, errors_fd, e);
    return fd_take(&output_fd);
}

int git_read(const struct scratch *scratch, struct git_call *call, struct buf *out, struct err *e)
{
    AUTO_FD int fd = git_run(scratch, call, e);
    if (fd < 0)
        return -1;
    for (ssize_t got; (got = fd_read_into(fd, out, KIB(64)));)
        if (got < 0)
            return errno == ENOBUFS
                       ? err_set(e, &ERR_TOO_LARGE, "%s: git's answer is too long", call->failure)
                       : err_sys(e, "%s", call->failure);
    return 0;
}
