#include "cli/review/transaction.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "cli/daemon.h"
#include "cli/print.h"
#include "cli/review/desk.h"
#include "cli/review/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define JOURNALS "journals"
#define LOCK "lock"
/* A project that is missing may be on a disk that is not mounted yet. */
#define WAIT_FOR_PROJECT_MS DAYS(30)

static const int INTERRUPTS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
static sigset_t held;

void interrupts_hold(void)
{
    sigemptyset(&held);
    for (size_t i = 0; i < ARRAY_LEN(INTERRUPTS); i++) {
        struct sigaction action;
        if (sigaction(INTERRUPTS[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, INTERRUPTS[i]);
    }
    sigprocmask(SIG_BLOCK, &held, NULL);
}

int interrupts_check(struct err *e)
{
    sigset_t waiting;
    sigpending(&waiting);
    for (size_t i = 0; i < ARRAY_LEN(INTERRUPTS); i++) {
        if (sigismember(&held, INTERRUPTS[i]) && sigismember(&waiting, INTERRUPTS[i])) {
            err_set(e, &ERR_IO, "interrupted");
            return err_remedy(e, "Apply again.");
        }
    }
    return 0;
}

void interrupts_release(void)
{
    sigprocmask(SIG_UNBLOCK, &held, NULL);
}

/* From any phase to the end: the project is whole, and the journal is gone. */
static int conclude(int journals_fd, int root_fd, struct journal *journal, struct err *e)
{
    if (journal->phase == PHASE_SWAPPING) {
        if (swap_undo(root_fd, journal, e) < 0 || swap_sync(root_fd, journal, e) < 0)
            return -1;
        if (journal_advance(journals_fd, journal, PHASE_UNDONE) < 0)
            return err_sys(e, "cannot write the journal");
    }
    if (swap_sweep(root_fd, journal, e) < 0 || swap_sync(root_fd, journal, e) < 0)
        return -1;
    unlinkat(journals_fd, journal->token, 0);
    return 0;
}

/* root_fd is -1 unless the caller has the project open. */
static void recover_one(int journals_fd, const char *token, int root_fd)
{
    AUTO_JOURNAL struct journal journal = {0};
    if (journal_load(journals_fd, token, &journal) < 0) {
        if (errno != ENOENT)
            print_note("cannot read " DESK "/" JOURNALS "/%s in HUTCH_HOME: %m", token);
        return;
    }
    AUTO_FD int opened_fd =
        root_fd < 0 ? open(journal.directory, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    root_fd = root_fd < 0 ? opened_fd : root_fd;
    struct stat st;
    struct err e = {0};
    if (root_fd < 0) {
        if (fstatat(journals_fd, token, &st, 0) == 0 &&
            clock_wall_ms() - SECONDS(st.st_mtime) > WAIT_FOR_PROJECT_MS)
            unlinkat(journals_fd, token, 0);
    } else if (conclude(journals_fd, root_fd, &journal, &e) < 0) {
        print_note("an apply to %s was interrupted, and cannot be put right yet: %s",
                   journal.directory, e.cause);
    } else {
        print_note("an apply to %s was interrupted, and has been %s", journal.directory,
                   journal.phase == PHASE_DONE ? "completed" : "undone");
    }
}

static const char *next_journal(DIR *listing)
{
    const char *name = NULL;
    while (listing && (name = dir_next(listing)) && (*name == '.' || strcmp(name, LOCK) == 0)) {
    }
    return name;
}

int transaction_take_turn(struct err *e)
{
    AUTO_FD int journals_fd = desk_open(JOURNALS, e);
    if (journals_fd < 0)
        return -1;
    AUTO_FD int fd = openat(journals_fd, LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return err_sys(e, "cannot wait for other applies");
    AUTO_DIR DIR *listing = dir_list(journals_fd);
    for (const char *token; (token = next_journal(listing));)
        recover_one(journals_fd, token, -1);
    return fd_take(&fd);
}

void apply_recover(void)
{
    struct err e = {0};
    const struct home *home = daemon_home(&e);
    AUTO_FD int journals_fd = home ? dir_open(home->fd, DESK "/" JOURNALS) : -1;
    AUTO_DIR DIR *listing = journals_fd < 0 ? NULL : dir_list(journals_fd);
    int turn_fd = next_journal(listing) ? transaction_take_turn(&e) : -1;
    fd_drop(&turn_fd);
}

/* The guardian shares the turn, so no other apply starts before it has finished. It wakes when the
 * link closes, and a byte in that says that there is nothing to do. */
static pid_t start_guardian(int turn_fd, int journals_fd, const struct transaction *t, int *link_fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_FD int wake_fd = ends[0];
    *link_fd = ends[1];
    pid_t pid = fork();
    if (pid != 0) {
        if (pid > 0)
            setpgid(pid, pid); /* out of reach of a kill of the whole job */
        return pid;
    }
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_NAME, "hutch-guardian");
    fd_close_others((int[]){turn_fd, journals_fd, t->root_fd, wake_fd}, 4);
    char dismissed;
    if (TEMP_FAILURE_RETRY(read(wake_fd, &dismissed, 1)) == 0)
        recover_one(journals_fd, t->journal->token, t->root_fd);
    _exit(0);
}

static void dismiss_guardian(pid_t pid, int *link_fd)
{
    send(*link_fd, "", 1, MSG_NOSIGNAL);
    fd_drop(link_fd);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

static int attempt(int journals_fd, struct transaction *t, struct err *e)
{
    struct journal *journal = t->journal;
    if (journal_save(journals_fd, journal) < 0)
        return err_sys(e, "cannot write the journal");
    if (t->stage(t, e) < 0 || swap_sync(t->root_fd, journal, e) < 0)
        return -1;
    journal->phase = PHASE_SWAPPING;
    if (journal_save(journals_fd, journal) < 0) {
        journal->phase = PHASE_STAGING;
        return err_sys(e, "cannot write the journal");
    }
    for (size_t i = 0; i < journal->count; i++)
        if (interrupts_check(e) < 0 || swap_step(t->root_fd, journal, &journal->steps[i], e) < 0)
            return -1;
    if (swap_sync(t->root_fd, journal, e) < 0 || interrupts_check(e) < 0 || t->confirm(t, e) < 0)
        return -1;
    if (journal_advance(journals_fd, journal, PHASE_DONE) == 0)
        return 0;
    err_sys(e, "cannot write the journal");
    /* The byte may have been written all the same. */
    journal_advance(journals_fd, journal, PHASE_SWAPPING);
    return -1;
}

int transaction_run(int turn_fd, struct transaction *t, struct err *e)
{
    struct journal *journal = t->journal;
    if (journal->count == 0)
        return t->confirm(t, e);
    AUTO_FD int journals_fd = desk_open(JOURNALS, e), link_fd = -1;
    if (journals_fd < 0)
        return -1;
    random_hex(journal->token, sizeof journal->token);
    journal->phase = PHASE_STAGING;
    fflush(NULL);
    pid_t guardian = start_guardian(turn_fd, journals_fd, t, &link_fd);
    if (guardian < 0)
        return err_sys(e, "cannot start a process");

    int result = attempt(journals_fd, t, e);
    struct err later = {0};
    bool concluded = conclude(journals_fd, t->root_fd, journal, &later) == 0;
    dismiss_guardian(guardian, &link_fd);
    if (!concluded)
        print_note("%s; the next `hutch diff` or `hutch apply` will try again", later.cause);
    if (result == 0)
        return 0;
    struct err first = *e;
    err_set(e, first.kind, "%.440s; %s", first.cause,
            journal->phase == PHASE_SWAPPING ? "the project may be partly changed"
                                             : "nothing was applied");
    return err_remedy(e, "%s", first.remedy);
}
