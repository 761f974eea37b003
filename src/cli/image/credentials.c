#include "cli/image/credentials.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "cli/image/auth_file.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/variable.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define HAS_NONE "credentials not found"

/* Long, because a helper may ask the user to unlock a key ring. */
static const int64_t HELPER_PATIENCE = SECONDS(120);

/* Returns the reading end of its stdout. */
static int start_helper(char *program, const char *registry, pid_t *pid, struct err *e)
{
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    bool piped = pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0;
    AUTO_FD int its_in = in[0], our_in = in[1], our_out = out[0], its_out = out[1];
    if (!piped || fd_write_all(our_in, registry, strlen(registry)) < 0)
        return err_sys(e, "cannot run it");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, its_in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, its_out, STDOUT_FILENO);
    errno = posix_spawnp(pid, program, &actions, NULL, (char *[]){program, "get", NULL}, environ);
    int failure = errno;
    posix_spawn_file_actions_destroy(&actions);
    return failure ? err_set(e, &ERR_IO, "cannot run it: %s", strerror(failure))
                   : fd_take(&our_out);
}

static int read_answer(int fd, struct buf *answer, struct err *e)
{
    for (int64_t end = clock_steady_ms() + HELPER_PATIENCE;;) {
        int64_t left = end - clock_steady_ms();
        if (left <= 0 || poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left) == 0)
            return err_set(e, &ERR_IO, "it has not answered in two minutes");
        ssize_t n = fd_read_into(fd, answer, KIB(16));
        if (n <= 0)
            return n < 0 ? err_set(e, &ERR_IO, "its answer is too long") : 0;
    }
}

static int ask_helper(char *program, const struct image_name *name, json_t **login, struct err *e)
{
    pid_t pid = 0;
    AUTO_FD int fd = start_helper(program, image_registry_login(name).text, &pid, e);
    if (fd < 0)
        return -1;
    AUTO_BUF struct buf answer = {.max = KIB(256)};
    int heard = read_answer(fd, &answer, e), status = 0;
    if (heard < 0)
        kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (heard < 0)
        return -1;
    if (status == 0)
        return auth_helper_read(buf_slice(&answer), login, e);
    /* What it printed is not shown: it could be half a secret. */
    return strstr(buf_str(&answer), HAS_NONE) ? 0 : err_set(e, &ERR_IO, "it failed");
}

/* A helper that is broken or gone, as after Docker Desktop, should not keep public images away. */
static json_t *login_from_helper(const char *helper, const struct image_name *name)
{
    AUTO_FREE char *program = mem_format("docker-credential-%s", helper);
    json_t *login = NULL;
    struct err e;
    if (ask_helper(program, name, &login, &e) < 0)
        print_note("warning: going on without %s: %s", program, e.cause);
    return login;
}

static int read_file(const char *path, const struct image_name *name, json_t **login, struct err *e)
{
    /* As under sudo or su, where the directory may be another user's. */
    if (access(path, F_OK) < 0)
        return 0;
    AUTO_BUF struct buf text = {.max = AUTH_FILE_MAX};
    struct auth_entry entry;
    if (input_read_file(path, &text, e) < 0)
        return err_remedy(e, "Make it readable, or point DOCKER_CONFIG at another directory.");
    if (auth_file_find(buf_slice(&text), name, &entry, e) < 0) {
        err_set(e, e->kind, "cannot use the logins in %s: %s", path, e->cause);
        return err_remedy(e, "Repair that file, or remove it and log in again.");
    }
    AUTO_JSON json_t *written = entry.login;
    *login = *entry.helper ? login_from_helper(entry.helper, name) : NULL;
    *login = *login ? *login : json_incref(written);
    return 0;
}

/* A file that a variable names takes the place of that tool's usual ones, and comes first. */
static json_t *list_files(void)
{
    const char *containers = variable_or("REGISTRY_AUTH_FILE", NULL),
               *docker = variable_or("DOCKER_CONFIG", NULL);
    const char *runtime = variable_or("XDG_RUNTIME_DIR", NULL),
               *config = variable_or("XDG_CONFIG_HOME", NULL);
    const char *home = variable_or("HOME", NULL);
    json_t *paths = json_array();
    if (containers)
        json_array_append_new(paths, json_string_nocheck(containers));
    const struct {
        bool applies;
        const char *directory, *rest;
    } places[] = {
        {true, docker, "config.json"},
        {!docker, home, ".docker/config.json"},
        {!containers, runtime, "containers/auth.json"},
        {!containers, config, "containers/auth.json"},
        {!containers && !config, home, ".config/containers/auth.json"},
    };
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        if (!places[i].applies || !places[i].directory)
            continue;
        AUTO_FREE char *path = mem_format("%s/%s", places[i].directory, places[i].rest);
        json_array_append_new(paths, json_string_nocheck(path));
    }
    if (!containers && !runtime) {
        AUTO_FREE char *path = mem_format("/run/containers/%u/auth.json", getuid());
        json_array_append_new(paths, json_string(path));
    }
    return paths;
}

int credentials_put(const struct image_name *name, json_t *request, struct err *e)
{
    AUTO_JSON json_t *paths = list_files();
    json_t *login = NULL;
    for (size_t i = 0; i < json_array_size(paths) && !login; i++)
        if (read_file(json_string_value(json_array_get(paths, i)), name, &login, e) < 0)
            return -1;
    if (login)
        json_object_set_new(request, "credentials", login);
    return 0;
}
