#include "cli/project/host_git.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORDS = 24, CONFIG_SECONDS = 20, WORK_SECONDS = 1800 };

const char *host_git_path(void)
{
    static const char *const places[] = {"/usr/local/bin/git", "/usr/bin/git", "/bin/git",
                                         "/run/current-system/sw/bin/git"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        if (access(places[i], X_OK) == 0)
            return places[i];
    return NULL;
}

static int memory_file(struct slice content)
{
    AUTO_FD int fd = memfd_create("git", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, content.ptr, content.len) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return fd_take(&fd);
}

static int read_back(int fd, struct buf *out)
{
    ssize_t n = lseek(fd, 0, SEEK_SET) < 0 ? -1 : 1;
    while (n > 0)
        n = fd_read_into(fd, out, KIB(64));
    return (int)n;
}

struct git_call {
    const char *const *args, *const *env;
    const char *directory;
    unsigned seconds;
};

static _Noreturn void become_git(const struct git_call *call, const int fds[3])
{
    const char *argv[MOST_WORDS] = {"git", "--no-pager"};
    for (size_t i = 0; call->args[i] && i + 3 < MOST_WORDS; i++)
        argv[i + 2] = call->args[i];
    /* An object may inflate without end, and an included file may be a FIFO. */
    setrlimit(RLIMIT_DATA, &(struct rlimit){GIB(4), GIB(4)});
    alarm(call->seconds);
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    if (fd_arrange(fds, 3, 0) == 0 && chdir(call->directory) == 0)
        execve(host_git_path(), (char *const *)argv, (char *const *)call->env);
    _exit(127);
}

static int run(const struct git_call *call, struct git_io io, struct err *e)
{
    if (!host_git_path()) {
        err_set(e, &ERR_UNSUPPORTED, "git is not installed in /usr/bin or /usr/local/bin");
        return err_remedy(e, "Install git.");
    }
    AUTO_FD int in_fd = memory_file(io.input), out_fd = memory_file(slice_str("")),
                errors_fd = memory_file(slice_str(""));
    const int fds[] = {io.input_fd ? io.input_fd : in_fd, io.output_fd ? io.output_fd : out_fd,
                       errors_fd};
    pid_t pid = in_fd < 0 || out_fd < 0 || errors_fd < 0 ? -1 : fork();
    if (pid == 0)
        become_git(call, fds);
    int status;
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return err_sys(e, "cannot run git");
    if (status == 0 && io.output && read_back(out_fd, io.output) < 0)
        return err_set(e, &ERR_TOO_LARGE, "git %s says too much", call->args[0]);
    if (status == 0)
        return 0;
    AUTO_BUF struct buf errors = {.max = 300};
    read_back(errors_fd, &errors);
    errors.len = text_without_line_end(buf_slice(&errors)).len;
    err_set(e, &ERR_IO, "git %s failed: %s", call->args[0],
            errors.len ? buf_str(&errors) : "it was stopped, or gave no reason");
    return err_remedy(e, "Check the repository with `git status` and `git fsck`.");
}

int host_git_run(const struct workroom *repo, const char *const *args, struct git_io io,
                 struct err *e)
{
    AUTO_FREE char *work_tree = mem_format("%s/empty", repo->path);
    AUTO_FREE char *git_dir = mem_format("GIT_DIR=%s", repo->path);
    const char *const env[] = {
        git_dir,
        "GIT_WORK_TREE=.",
        "GIT_CONFIG_NOSYSTEM=1",
        "GIT_NO_REPLACE_OBJECTS=1",
        "GIT_AUTHOR_NAME=hutch",
        "GIT_AUTHOR_EMAIL=hutch@localhost",
        "GIT_COMMITTER_NAME=hutch",
        "GIT_COMMITTER_EMAIL=hutch@localhost",
        NULL,
    };
    return run(&(struct git_call){args, env, work_tree, WORK_SECONDS}, io, e);
}

int host_git_read_config(const char *git_dir, const char *const *args, struct buf *output,
                         struct err *e)
{
    static const char *const passed[] = {"HOME=", "XDG_CONFIG_HOME=", "GIT_CONFIG_GLOBAL=",
                                         "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM="};
    AUTO_FREE char *named = mem_format("GIT_DIR=%s", git_dir ? git_dir : "/dev/null");
    const char *env[ARRAY_LEN(passed) + 2] = {named};
    size_t count = 1;
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < ARRAY_LEN(passed) && count <= ARRAY_LEN(passed); i++)
            if (text_starts_with(*variable, passed[i]))
                env[count++] = *variable;
    return run(&(struct git_call){args, env, "/", CONFIG_SECONDS},
               (struct git_io){.output = output}, e);
}

static int cannot_write(struct err *e)
{
    return err_sys(e, "cannot make a scratch repository in HUTCH_HOME");
}

int host_git_init(struct workroom *out, struct err *e)
{
    if (workroom_make(out, e) < 0)
        return -1;
    static const char *const directories[] = {"objects/info", "objects/pack", "refs/heads",
                                              "empty"};
    for (size_t i = 0; i < ARRAY_LEN(directories); i++) {
        AUTO_FD int fd = dir_make_path(out->fd, directories[i], 0755);
        if (fd < 0)
            return cannot_write(e);
    }
    return file_create(out->fd, "HEAD", 0644, slice_str("ref: refs/heads/main\n")) < 0
               ? cannot_write(e)
               : 0;
}

int host_git_configure(const struct workroom *repo, bool sha256, const char *settings,
                       struct err *e)
{
    AUTO_FREE char *config = mem_format("[core]\nrepositoryformatversion = 1\n%s%s", settings,
                                        sha256 ? "[extensions]\nobjectformat = sha256\n" : "");
    return file_create(repo->fd, "config", 0644, slice_str(config)) < 0 ? cannot_write(e) : 0;
}

int host_git_borrow(const struct workroom *repo, const char *git_dir, struct err *e)
{
    /* A second line would name a second directory. */
    if (strchr(git_dir, '\n'))
        return err_set(e, &ERR_INVALID, "git cannot borrow from a path with a newline: %s",
                       git_dir);
    AUTO_FREE char *line = mem_format("%s/objects\n", git_dir);
    return file_create(repo->fd, "objects/info/alternates", 0644, slice_str(line)) < 0
               ? cannot_write(e)
               : 0;
}
