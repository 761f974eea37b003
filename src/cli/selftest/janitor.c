#include "cli/selftest/janitor.h"

#include "base/dir.h"
#include "base/fd.h"
#include "cli/fields.h"
#include "cli/path.h"
#include "cli/print.h"
#include "cli/project/project.h"
#include "cli/project/workroom.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ROUNDS = 8 };

static const int ENDINGS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
static volatile sig_atomic_t janitor, minded, lifeline = -1;

static int remove_box(struct conn *conn, const json_t *box, struct err *e)
{
    const char *id = field_text(box, "id");
    if (api_box_do(conn, API_DELETE, id, "", e) < 0 && e->kind != &ERR_NO_BOX)
        return -1;
    return json_text_at(box, "project", NULL) ? project_discard(conn, id, e) : 0;
}

/* In rounds, since a box or a fork may have been under way. */
static int remove_boxes(struct conn *conn, const char *session, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/boxes?all=true");
    api_query(&url, "session", session);
    err_set(e, &ERR_CONFLICT, "its boxes are still listed");
    for (int round = 0; round < MAX_ROUNDS; round++) {
        AUTO_JSON json_t *boxes = api_list(conn, &url, e);
        if (!json_array_size(boxes))
            return boxes ? 0 : -1;
        for (size_t i = json_array_size(boxes); i-- > 0;)
            remove_box(conn, json_array_get(boxes, i), e);
    }
    return -1;
}

/* Its project may have been uploaded, with no box made of it yet. */
static void release_project(struct conn *conn, const struct drill *d)
{
    struct err unused;
    AUTO_FREE char *ours = fixtures_path(d, "project");
    AUTO_BUF struct buf all = api_url("/v1/baselines");
    AUTO_JSON json_t *answer = api_call(conn, API_GET, &all, NULL, &unused);
    size_t i;
    const json_t *id;
    json_array_foreach (json_object_get(answer, "ids"), i, id) {
        AUTO_FREE char *directory =
            json_is_string(id) ? baseline_directory("none", json_string_value(id)) : NULL;
        if (!directory || strcmp(directory, ours) != 0)
            continue;
        AUTO_BUF struct buf url = api_url("/v1/baselines/");
        buf_printf(&url, "%s", json_string_value(id));
        api_do(conn, API_DELETE, &url, NULL, &unused);
    }
    workrooms_tidy(conn);
}

static int tidy_daemon(const struct drill *d, struct err *e)
{
    const char *session = d->session.text;
    AUTO_CONN struct conn conn = CONN_INIT;
    if (remove_boxes(&conn, session, e) < 0)
        return -1;
    AUTO_BUF struct buf url = api_url("/v1/snapshots/");
    buf_printf(&url, "%s", session);
    AUTO_JSON json_t *answer = api_call(&conn, API_DELETE, &url, NULL, e);
    if (!answer && e->kind != &ERR_NO_SNAPSHOT)
        return -1;
    release_project(&conn, d);
    return 0;
}

/* The ending signals stay blocked here. */
static bool serve(const struct drill *d, int fd)
{
    setsid();
    bool has_boxes = false, is_tidy = true;
    for (char byte; TEMP_FAILURE_RETRY(read(fd, &byte, 1)) > 0;)
        has_boxes = true;
    struct err e = {0};
    if (has_boxes && tidy_daemon(d, &e) < 0) {
        print_note("the drill could not tidy up: %s. Run `hutch rm --force --session %s`, and "
                   "remove any snapshot of that name.",
                   e.cause, d->session.text);
        is_tidy = false;
    }
    AUTO_FREE char *parent = path_parent(d->directory);
    AUTO_FD int parent_fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir_remove_tree(parent_fd, strrchr(d->directory, '/') + 1) < 0) {
        print_note("the drill could not remove %s: %s. Remove it yourself.", d->directory,
                   strerror(errno));
        is_tidy = false;
    }
    return is_tidy;
}

static bool await_janitor(void)
{
    int status = -1;
    while (waitpid(janitor, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0;
}

/* The drill goes no further, so nothing is made behind the janitor's back. A second Ctrl-C ends
 * only the wait. */
static void interrupt(int number)
{
    if (minded)
        kill(minded, SIGTERM);
    /* Beside the lifeline, we may hold a lock that it needs, or a call that must be given up. */
    fd_close_others(NULL, 0);
    await_janitor();
    raise(number);
}

static void handle_endings(void (*handler)(int))
{
    for (size_t i = 0; i < ARRAY_LEN(ENDINGS); i++) {
        struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_NODEFER};
        struct sigaction old;
        if (sigaction(ENDINGS[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(ENDINGS[i], &action, NULL);
    }
}

static int make_directory(struct drill *d, struct err *e)
{
    const char *given = getenv("TMPDIR");
    given = given && *given ? given : "/tmp";
    AUTO_FREE char *parent = realpath(given, NULL);
    if (parent)
        snprintf(d->directory, sizeof d->directory, "%s/hutch-selftest-XXXXXX", parent);
    if (parent && mkdtemp(d->directory))
        return 0;
    err_file(e, "cannot make the drill's directory in %s", given);
    return err_remedy(e, "Set TMPDIR to a directory that you can write to.");
}

/* It bears the name that the boxes look for among the host's processes. */
static int fork_janitor(struct drill *d, struct err *e)
{
    int ends[2] = {-1, -1};
    char own_name[16] = "";
    prctl(PR_GET_NAME, own_name);
    prctl(PR_SET_NAME, d->process.text);
    /* Not close-on-exec: so our children hold it too, and it is the descriptor that no box has. */
    pid_t child = pipe(ends) < 0 ? -1 : fork();
    if (child == 0) {
        close(ends[1]);
        _exit(!serve(d, ends[0]));
    }
    int status = child < 0 ? err_sys(e, "cannot start the drill") : 0;
    prctl(PR_SET_NAME, own_name);
    fd_drop(&ends[0]);
    lifeline = ends[1];
    janitor = child;
    if (status < 0)
        rmdir(d->directory);
    return status;
}

int janitor_start(struct drill *d, struct err *e)
{
    sigset_t endings, before;
    sigemptyset(&endings);
    for (size_t i = 0; i < ARRAY_LEN(ENDINGS); i++)
        sigaddset(&endings, ENDINGS[i]);
    sigprocmask(SIG_BLOCK, &endings, &before);
    signal(SIGCHLD, SIG_DFL); /* ignored, it would hide our children's statuses */
    int status = make_directory(d, e) < 0 ? -1 : fork_janitor(d, e);
    if (status == 0)
        handle_endings(interrupt);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

void janitor_expect_boxes(void)
{
    fd_write_all(lifeline, "", 1);
}

void janitor_mind(pid_t child)
{
    minded = child;
}

bool janitor_finish(void)
{
    close(lifeline);
    bool is_tidy = await_janitor();
    handle_endings(SIG_DFL);
    return is_tidy;
}
