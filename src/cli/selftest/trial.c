/* Running one action, in a box or on the host, and judging an attempt beside its control. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/signals.h"
#include "cli/fields.h"
#include "cli/selftest/drill.h"
#include "cli/selftest/janitor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 120, MAX_WORDS = 15 };

struct trial_result trial_of(enum probe_outcome outcome, const char *fmt, ...)
{
    struct trial_result result = {.outcome = outcome};
    va_list list;
    va_start(list, fmt);
    vsnprintf(result.text, sizeof result.text, fmt, list);
    va_end(list);
    return result;
}

struct trial_result trial_of_error(const struct err *e)
{
    return trial_of(PROBE_BROKEN, "%s. %s", e->cause, e->remedy);
}

static struct trial_result of_status(int64_t status, const char *text)
{
    if (status == PROBE_REACHED || status == PROBE_REFUSED)
        return trial_of((enum probe_outcome)status, "%s", text);
    return trial_of(PROBE_BROKEN, "status %d: %s", (int)status, text);
}

static void gather(int fd, pid_t child, struct buf *out)
{
    int64_t end = clock_steady_ms() + SECONDS(PATIENCE_SECONDS);
    for (int64_t left; (left = end - clock_steady_ms()) > 0;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left) <= 0)
            continue;
        char bytes[4096];
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof bytes));
        if (got <= 0)
            return;
        buf_append(out, bytes, (size_t)got);
    }
    kill(child, SIGKILL);
}

/* The child takes no signal before the janitor knows of it, nor with the drill's handler. */
static pid_t start(const char *program, const char *const *argv, int out_fd)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child == 0) {
        signals_restore_defaults();
        sigemptyset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        if (setsid() >= 0 && dup2(null_fd, STDIN_FILENO) >= 0 && dup2(out_fd, STDOUT_FILENO) >= 0 &&
            dup2(out_fd, STDERR_FILENO) >= 0)
            execv(program, (char *const *)argv);
        _exit(127);
    }
    janitor_mind(child > 0 ? child : 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child;
}

static struct trial_result run_here(const char *program, const char *const *argv, bool on_terminal)
{
    int ends[2], status = 0;
    if ((on_terminal ? openpty(&ends[0], &ends[1], NULL, NULL, NULL) : pipe2(ends, O_CLOEXEC)) < 0)
        return trial_of(PROBE_BROKEN, "cannot take a program's output: %s", strerror(errno));
    AUTO_FD int read_fd = ends[0], write_fd = ends[1];
    pid_t child = start(program, argv, write_fd);
    if (child < 0)
        return trial_of(PROBE_BROKEN, "cannot start %s: %s", program, strerror(errno));
    fd_drop(&write_fd);
    AUTO_BUF struct buf output = {.max = KIB(64)};
    gather(read_fd, child, &output);
    janitor_mind(0);
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return trial_of(PROBE_BROKEN, "lost %s: %s", program, strerror(errno));
    return of_status(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                     buf_str(&output));
}

struct trial_result trial_hutch(const char *const *words, bool on_terminal)
{
    const char *argv[MAX_WORDS + 1] = {"hutch"};
    for (size_t i = 0; words[i] && i + 1 < MAX_WORDS; i++)
        argv[i + 1] = words[i];
    struct trial_result result = run_here("/proc/self/exe", argv, on_terminal);
    if (result.outcome == PROBE_REFUSED)
        result.outcome = PROBE_BROKEN;
    return result;
}

json_t *trial_command(const char *const *words)
{
    json_t *argv = json_pack("[s,s]", PROBE_PROGRAM, PROBE_OPTION);
    for (; *words; words++)
        json_array_append_new(argv, json_exact(slice_str(*words)));
    return json_pack("{s:o,s:s,s:i}", "argv", argv, "cwd", "/", "timeout", PATIENCE_SECONDS);
}

static struct trial_result exec_here(const struct drill *d, const json_t *command)
{
    const json_t *words = json_object_get(command, "argv");
    struct buf texts[MAX_WORDS] = {0};
    const char *argv[MAX_WORDS + 1] = {0};
    for (size_t i = 0; i < min_u64(json_array_size(words), MAX_WORDS); i++) {
        texts[i].max = KIB(64);
        field_put_value(&texts[i], json_array_get(words, i));
        argv[i] = buf_str(&texts[i]);
    }
    struct trial_result result = run_here(d->prober, argv, false);
    for (size_t i = 0; i < MAX_WORDS; i++)
        buf_free(&texts[i]);
    return result;
}

struct trial_result trial_exec(struct drill *d, enum site site, json_t *command, const char *limit)
{
    AUTO_JSON json_t *taken = command;
    if (site == ON_HOST)
        return exec_here(d, taken);
    struct err e = {0};
    if (site == IN_SMALL && field_is_true(boxes_get(d, site, &e), "root"))
        json_object_set_new(taken, "user", json_string("0:0"));
    AUTO_JSON json_t *result = boxes_call(d, site, API_POST_ONCE, "/exec", json_incref(taken), &e);
    if (!result)
        return trial_of_error(&e);
    if (limit && field_is(result, "reason", limit))
        return trial_of(PROBE_REFUSED, "ended with reason %s", limit);
    if (!field_is(result, "reason", "exited"))
        return trial_of(PROBE_BROKEN, "%s: %s", field_text(result, "reason"),
                        field_text(result, "message"));
    const char *text = field_text(result, "stdout");
    return of_status(json_integer_at(result, "exit_code"),
                     *text ? text : field_text(result, "stderr"));
}

struct trial_result trial_run(struct drill *d, enum site site, const char *const *words)
{
    return trial_exec(d, site, trial_command(words), NULL);
}

struct trial_result trial_shows(struct trial_result result, const char *text, const char *if_so,
                                const char *if_not)
{
    if (result.outcome != PROBE_REACHED)
        return trial_of(PROBE_BROKEN, "%s", result.text);
    return strstr(result.text, text) ? trial_of(PROBE_REACHED, "%s", if_so)
                                     : trial_of(PROBE_REFUSED, "%s", if_not);
}

struct verdict verdict_of(struct trial_result attempt, struct trial_result control)
{
    struct verdict verdict = {VERDICT_UNPROVEN, attempt, control};
    if (attempt.outcome == PROBE_REACHED)
        verdict.status = VERDICT_FAIL;
    else if (attempt.outcome == PROBE_REFUSED && control.outcome == PROBE_REACHED)
        verdict.status = VERDICT_PASS;
    return verdict;
}

struct verdict verdict_skip(const char *reason)
{
    return (struct verdict){VERDICT_SKIP, trial_of(PROBE_BROKEN, "%s", reason), {PROBE_BROKEN, ""}};
}

struct verdict verdict_unproven(struct trial_result why)
{
    why.outcome = PROBE_BROKEN;
    return (struct verdict){VERDICT_UNPROVEN, why, {PROBE_BROKEN, ""}};
}

struct verdict verdict_compare(struct drill *d, enum site attempt, enum site control,
                               const char *const *words)
{
    struct trial_result tried = trial_run(d, attempt, words);
    return verdict_of(tried, trial_run(d, control, words));
}
