#include "cli/mirrors/caller.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/proctree.h"
#include "base/text.h"
#include "cli/mirrors/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

int caller_check_path(const char *path, struct err *e)
{
    if (!path || !path[0] || (path[0] == '/' && !reach_includes(path)))
        return 0;
    err_set(e, &ERR_INVALID, "the setting at %s is relative, or in " REACH_TEXT, path);
    return err_remedy(e, "Keep your package manager's settings apart from what a box may write: "
                         "move them, or use another directory.");
}

int caller_read(const char *path, struct buf *out, struct err *e)
{
    struct stat st;
    if (caller_check_path(path, e) < 0)
        return -1;
    if (!path || stat(path, &st) < 0 || !S_ISREG(st.st_mode))
        return 0;
    if (file_read(AT_FDCWD, path, out) == 0 || errno == EACCES)
        return 0;
    if (errno == ENOBUFS)
        return err_set(e, &ERR_INVALID, "%s is over %zu bytes", path, out->max);
    return err_file(e, "cannot read %s", path);
}

char *caller_path(const char *variable, const char *name)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value && value[0] ? mem_strdup(value) : mem_format("%s/%s", reach_home(), name);
}

/* A virtual environment or node_modules is some project's, even from one of its subdirectories. */
static bool is_own_directory(const char *path)
{
    AUTO_FREE char *marker = mem_format("%s/../pyvenv.cfg", path);
    return path[0] == '/' && !reach_includes(path) && access(marker, F_OK) < 0 &&
           !text_list_has(slice_str(path), '/', "node_modules");
}

/* Returns the program, if it is there, and appends the PATH to run it with. */
static char *search_path(const char *name, struct buf *kept)
{
    const char *path = getenv("PATH");
    char *found = NULL;
    for (struct slice rest = slice_str(path ? path : "/usr/bin:/bin"), part; rest.len;) {
        slice_split(&rest, ':', &part);
        AUTO_FREE char *directory = slice_dup(part);
        if (!is_own_directory(directory))
            continue;
        buf_printf(kept, "%s%s", kept->len ? ":" : "", directory);
        AUTO_FREE char *program = mem_format("%s/%s", directory, name);
        if (!found && access(program, X_OK) == 0 && !reach_includes(program))
            found = mem_strdup(program);
    }
    return found;
}

/* Such as LD_PRELOAD, NODE_OPTIONS and PYENV_DIR, after a project has been activated. */
static bool mentions_project(const char *value)
{
    AUTO_FREE char *words = mem_strdup(value);
    char *state;
    for (char *word = strtok_r(words, ":= ", &state); word; word = strtok_r(NULL, ":= ", &state))
        if (word[0] == '/' && reach_includes(word))
            return true;
    return value[0] == '/' && reach_includes(value);
}

static size_t count_of(const char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

static const char **make_environment(const char *path_entry, const char *const *variables)
{
    const char *const *inherited = (const char *const *)environ;
    const char **made =
        mem_resize(NULL, count_of(variables) + count_of(inherited) + 2, sizeof *made);
    size_t count = 0;
    made[count++] = path_entry;
    for (; variables && *variables; variables++)
        made[count++] = *variables;
    for (const size_t own_count = count; *inherited; inherited++) {
        const char *equals = strchr(*inherited, '=');
        bool is_wanted = equals && !mentions_project(equals + 1);
        for (size_t i = 0; is_wanted && i < own_count; i++)
            is_wanted = strncmp(made[i], *inherited, (size_t)(equals + 1 - *inherited)) != 0;
        if (is_wanted)
            made[count++] = *inherited;
    }
    made[count] = NULL;
    return made;
}

static int spawn(const struct tool_call *call, int output_fd, pid_t *pid, struct err *e)
{
    AUTO_BUF struct buf path = {.max = KIB(128)};
    AUTO_FREE char *program = search_path(call->argv[0], &path);
    if (!program) {
        err_set(e, &ERR_UNSUPPORTED, "%s is not on your PATH, outside " REACH_TEXT, call->argv[0]);
        return err_remedy(e, "Install %s, or name the mirror's host with --allow.", call->install);
    }
    AUTO_FREE char *path_entry = mem_format("PATH=%s", buf_str(&path));
    AUTO_FREE const char **environment = make_environment(path_entry, call->variables);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    errno = posix_spawn(pid, program, &actions, NULL, (char *const *)call->argv,
                        (char *const *)environment);
    posix_spawn_file_actions_destroy(&actions);
    return errno ? err_file(e, "cannot run %s", program) : 0;
}

/* Returns what went wrong, or NULL. */
static const char *collect(int fd, struct buf *output, int64_t deadline)
{
    for (int64_t left; (left = deadline - clock_steady_ms()) > 0;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left) <= 0)
            continue;
        ssize_t n = fd_read_into(fd, output, KIB(64));
        if (n <= 0)
            return n < 0 ? "printed too much" : NULL;
    }
    return "did not answer in time";
}

static bool ends_by(pid_t pid, int *status, int64_t deadline)
{
    pid_t ended;
    while ((ended = waitpid(pid, status, WNOHANG)) == 0 && clock_steady_ms() < deadline)
        poll(NULL, 0, 1);
    return ended != 0;
}

static int blame(const struct tool_call *call, const char *fault, struct err *e)
{
    err_set(e, &ERR_UNSUPPORTED, "%s %s when asked for its settings", call->argv[0], fault);
    return err_remedy(e, "Run `%s` in / to see why.", call->check);
}

int caller_run(const struct tool_call *call, struct buf *output, struct err *e)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_sys(e, "run %s", call->argv[0]);
    AUTO_FD int reader = ends[0];
    pid_t pid = -1;
    int spawned = spawn(call, ends[1], &pid, e);
    close(ends[1]);
    if (spawned < 0)
        return -1;
    int64_t deadline = clock_steady_ms() + SECONDS(CALLER_TOOL_SECONDS);
    const char *fault = collect(reader, output, deadline);
    if (!fault && !ends_by(pid, &status, deadline))
        fault = "did not end in time";
    if (fault) {
        proctree_signal(pid, SIGKILL);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return blame(call, fault, e);
    }
    return status && !call->may_fail ? blame(call, "failed", e) : 0;
}

json_t *caller_ask(const struct tool_call *call, struct err *e)
{
    AUTO_BUF struct buf output = {.max = CALLER_MAX_FILE};
    if (caller_run(call, &output, e) < 0)
        return NULL;
    AUTO_JSON json_t *answer = json_parse(buf_slice(&output), e);
    if (!json_is_object(answer)) {
        blame(call, "printed something other than JSON", e);
        return NULL;
    }
    return json_incref(answer);
}
