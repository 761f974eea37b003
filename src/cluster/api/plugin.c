#include "cluster/api/plugin.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "base/text.h"
#include "loop/loop.h"
#include "wire/moment.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define EXEC_EXTENSION "client.authentication.k8s.io/exec"

enum { MAX_OUTPUT = 64 * 1024, RUN_MS = 30 * 1000, LEAST_GAP_MS = 1000, RETRY_MS = 30 * 1000 };
enum { FIELD_OUTPUT = 1 };

static struct {
    int fd;
    struct task task;
    struct watch readable;
    bool is_running;
    int64_t ran_at;
    json_t *fresh; /* an ExecCredential's status */
    struct err trouble;
} plugin = {.fd = -1};

/* Its environment is the kubeconfig's `env`, over a PATH and a HOME. */
static void become_program(const json_t *exec, const char *command, const char *info, int output_fd)
{
    const json_t *args = json_object_get(exec, "args"), *env = json_object_get(exec, "env");
    const struct passwd *user = getpwuid(geteuid());
    const char **argv = mem_zalloc((json_array_size(args) + 2) * sizeof *argv);
    argv[0] = command;
    for (size_t i = 0; i < json_array_size(args); i++) {
        const json_t *arg = json_array_get(args, i);
        argv[i + 1] =
            json_is_string(arg) ? json_string_value(arg) : json_dumps(arg, JSON_ENCODE_ANY);
    }
    setenv("PATH", SEARCH_PATH, 1);
    setenv("HOME", user ? user->pw_dir : "/", 1);
    for (size_t i = 0; i < json_array_size(env); i++)
        setenv(json_text_at(json_array_get(env, i), "name", ""),
               json_text_at(json_array_get(env, i), "value", ""), 1);
    setenv("KUBERNETES_EXEC_INFO", info, 1);
    signal(SIGPIPE, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && dup2(output_fd, STDOUT_FILENO) >= 0)
        execvp(command, (char *const *)argv);
    _exit(127);
}

static int run_program(const json_t *exec, const char *command, const char *info, struct buf *out,
                       struct err *e)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return err_sys(e, "run %s", command);
    pid_t child = fork();
    if (child == 0)
        become_program(exec, command, info, ends[1]);
    close(ends[1]);
    AUTO_FD int fd = ends[0];
    if (child < 0)
        return err_sys(e, "run %s", command);
    ssize_t n = 1;
    pid_t ended = 0;
    for (int64_t end = clock_steady_ms() + RUN_MS; !ended && n >= 0 && clock_steady_ms() < end;) {
        if (poll(&(struct pollfd){.fd = n ? fd : -1, .events = POLLIN}, 1, n ? 100 : 5) > 0)
            n = fd_read_into(fd, out, KIB(4));
        else
            ended = waitpid(child, &status, WNOHANG);
    }
    if (!ended) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        return err_set(e, &ERR_CLUSTER, "%s ran for over 30 s, or printed over 64 KiB", command);
    }
    for (; n > 0 && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;)
        n = fd_read_into(fd, out, KIB(4));
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return code ? err_set(e, &ERR_CLUSTER, "%s ended with status %d", command, code) : 0;
}

static _Noreturn void serve_runs(int fd, const json_t *exec, const char *command, const char *info)
{
    fd_close_others(&fd, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    for (char asked; read(fd, &asked, 1) == 1;) {
        struct err e;
        AUTO_BUF struct buf output = {.max = MAX_OUTPUT}, m = {.max = 2 * (size_t)MAX_OUTPUT};
        if (run_program(exec, command, info, &output, &e) < 0)
            msg_put_err(&m, &e);
        else
            msg_put(&m, FIELD_OUTPUT, buf_slice(&output));
        packet_send(fd, buf_slice(&m), NULL);
    }
    _exit(0);
}

static void ask(void)
{
    plugin.is_running = plugin.is_running || write(plugin.fd, "", 1) == 1;
}

/* Returns how long they are good for, or -1. The output is secret, so no error quotes it. */
static int64_t take_output(struct slice output, struct err *e)
{
    AUTO_JSON json_t *printed = json_parse(output, e);
    json_t *status = json_object_get(printed, "status");
    const char *expiry = json_text_at(status, "expirationTimestamp", NULL);
    int64_t now = clock_wall_ms(), expires_at = now + DAYS(1);
    if ((!json_text_at(status, "token", NULL) && !json_text_at(status, "clientKeyData", NULL)) ||
        (expiry && moment_parse("expirationTimestamp", expiry, now, &expires_at, e) < 0))
        return err_set(e, &ERR_CLUSTER, "it printed no valid ExecCredential");
    json_decref(plugin.fresh);
    plugin.fresh = json_incref(status);
    return expires_at > now ? expires_at - now : 0;
}

static void plugin_step(void *unused)
{
    (void)unused;
    AUTO_BUF struct buf m = {.max = 2 * (size_t)MAX_OUTPUT};
    ssize_t n = packet_receive(plugin.fd, &m, NULL);
    if (n < 0 && errno == EAGAIN) {
        ask();
        return;
    }
    struct err e;
    int64_t lasts = -1;
    plugin.is_running = false;
    plugin.ran_at = clock_steady_ms();
    watch_enable(&plugin.readable, n > 0);
    if (n <= 0)
        err_set(&e, &ERR_INTERNAL, "the process that runs it has gone");
    else if (msg_get_err(buf_slice(&m), &e) == 0)
        lasts = take_output(msg_get(buf_slice(&m), FIELD_OUTPUT), &e);
    plugin.trouble.kind = NULL;
    if (lasts < 0) {
        err_set(&plugin.trouble, &ERR_CLUSTER, "the kubeconfig's exec plugin failed: %s", e.cause);
        err_remedy(&plugin.trouble, "Read daemon.log in HUTCH_HOME. It runs as the daemon's user, "
                                    "with only the kubeconfig's `env`, PATH and HOME.");
    }
    task_wake_in(&plugin.task, lasts < 0 ? RETRY_MS : lasts * 3 / 4 + LEAST_GAP_MS);
}

static json_t *cluster_info(const json_t *cluster, struct slice authority)
{
    json_t *info = json_pack("{s:O}", "server", json_object_get(cluster, "server"));
    AUTO_BUF struct buf encoded = {.max = 2 * (size_t)CREDENTIALS_MAX_FILE};
    text_base64_encode(&encoded, authority);
    if (encoded.len)
        json_object_set_new(info, "certificate-authority-data", json_string(buf_str(&encoded)));
    const json_t *extensions = json_object_get(cluster, "extensions");
    for (size_t i = 0; i < json_array_size(extensions); i++) {
        const json_t *entry = json_array_get(extensions, i);
        if (strcmp(json_text_at(entry, "name", ""), EXEC_EXTENSION) == 0)
            json_object_set(info, "config", json_object_get(entry, "extension"));
    }
    return info;
}

static json_t *exec_info(const json_t *exec, const json_t *cluster, struct slice authority)
{
    json_t *spec = json_pack("{s:b}", "interactive", false);
    if (json_is_true(json_object_get(exec, "provideClusterInfo")))
        json_object_set_new(spec, "cluster", cluster_info(cluster, authority));
    return json_pack("{s:s,s:s,s:o}", "apiVersion", json_text_at(exec, "apiVersion", ""), "kind",
                     "ExecCredential", "spec", spec);
}

int plugin_open(const json_t *exec, const json_t *cluster, struct slice authority,
                const char *command, struct err *e)
{
    if (!*command || strcmp(json_text_at(exec, "interactiveMode", ""), "Always") == 0) {
        err_set(e, &ERR_UNSUPPORTED, "the kubeconfig's exec has no command, or needs a terminal");
        return err_remedy(e, "Use a plugin that asks no questions, or a token.");
    }
    AUTO_JSON json_t *info = exec_info(exec, cluster, authority);
    AUTO_BUF struct buf text = {.max = CREDENTIALS_MAX_FILE};
    json_write(&text, info);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return err_sys(e, "start the kubeconfig's exec plugin");
    AUTO_FD int ours = pair[0], theirs = pair[1];
    pid_t runner = fork();
    if (runner == 0)
        serve_runs(theirs, exec, command, buf_str(&text));
    if (runner < 0 || fd_set_nonblocking(ours) < 0)
        return err_sys(e, "start the kubeconfig's exec plugin");
    fd_drop(&theirs);
    plugin.fd = fd_take(&ours);
    task_init(&plugin.task, plugin_step, NULL);
    watch_init(&plugin.readable, plugin.fd, EV_READ, &plugin.task);
    watch_enable(&plugin.readable, true);
    ask();
    poll(&(struct pollfd){.fd = plugin.fd, .events = POLLIN}, 1, 2 * RUN_MS);
    plugin_step(NULL);
    return 0;
}

static void replace(struct credential *credential, const char *key)
{
    const char *text = json_text_at(plugin.fresh, key, NULL);
    if (!text)
        return;
    buf_free(&credential->bytes);
    buf_append(&credential->bytes, text, strlen(text));
}

void plugin_renew(struct credentials *c, bool was_rejected)
{
    if (plugin.fresh) {
        replace(&c->token, "token");
        replace(&c->certificate, "clientCertificateData");
        replace(&c->key, "clientKeyData");
        json_decref(plugin.fresh);
        plugin.fresh = NULL;
    } else if (plugin.fd >= 0 && was_rejected &&
               clock_steady_ms() - plugin.ran_at >= LEAST_GAP_MS) {
        ask();
    }
}

const struct err *plugin_trouble(void)
{
    return plugin.trouble.kind ? &plugin.trouble : NULL;
}

bool plugin_is_running(void)
{
    return plugin.is_running;
}
