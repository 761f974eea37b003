#include "guest/job.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/brand.h"
#include "guest/children.h"
#include "guest/family.h"
#include "guest/launch.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ATTEMPTS = 4, KILL_INTERVAL_MS = 10, REVIEW_DELAY_MS = 10, MAX_ANCESTORS = 256 };

static LIST_HEAD(, job) jobs;

static struct family family_of(const struct job *j)
{
    return (struct family){j->tether ? tether_pid(j->tether) : 0, j->pid, j->state == JOB_RUNNING,
                           j->brand};
}

pid_t job_supervisor(const struct job *j)
{
    return family_of(j).supervisor;
}

static void changed(struct job *j)
{
    if (j->state != JOB_STARTING)
        parcel_free(&j->launch);
    for (; j; j = j->sponsor)
        timer_start(j->notify ? j->notify : &j->review_timer, 0);
}

static void note_exit(struct job *j, int status, uint64_t peak_memory)
{
    if (j->state != JOB_STARTING && j->state != JOB_RUNNING)
        return;
    j->state = JOB_EXITED;
    j->status = status;
    j->peak_memory = peak_memory;
}

static void note_empty(struct job *j)
{
    note_exit(j, SIGKILL, 0);
    j->empty = true;
    timer_stop(&j->kill_timer);
}

static void note_failure(struct job *j, const struct report *report)
{
    j->state = JOB_FAILED;
    if (report->kind != REPORT_BAD_CWD) {
        child_explain_failure((int)report->value, &j->failure);
        return;
    }
    struct slice cwd = msg_get(buf_slice(&j->launch.message), LAUNCH_CWD);
    errno = (int)report->value;
    err_file(&j->failure, "cannot start in %s", cwd.len ? (const char *)cwd.ptr : "this directory");
    err_remedy(&j->failure, "Choose a working directory that exists and that the user may enter.");
}

static tether_listener on_report;

/* The spare supervisor can be killed just as a launch is on its way to it. */
static void launch_again(struct job *j)
{
    err_set(&j->failure, &ERR_LIMIT, "the command was killed %d times before it could start",
            MAX_ATTEMPTS);
    err_remedy(&j->failure, "End what is killing processes in the box, or free some memory.");
    if (++j->attempts < MAX_ATTEMPTS)
        j->tether = tether_launch(&j->launch, on_report, j, &j->failure);
    if (!j->tether)
        j->state = JOB_FAILED;
}

static void on_report(void *job, const struct report *report)
{
    struct job *j = job;
    if (!report) {
        j->tether = NULL;
        if (j->state == JOB_STARTING && !j->killing)
            launch_again(j);
        timer_start(&j->review_timer, 0);
    } else if (report->kind == REPORT_EMPTY) {
        j->tether = NULL;
        /* A supervisor that is no subreaper knows nothing of orphans, and its number is in their
         * brand, so it gets no other command. */
        if (j->brand && !family_is_empty(family_of(j)))
            tether_dismiss_spare();
        else
            note_empty(j);
    } else if (report->kind == REPORT_EXITED) {
        note_exit(j, (int)report->value, report->peak_memory);
    } else if (j->state == JOB_STARTING && report->kind == REPORT_STARTED && report->pid > 1) {
        j->state = JOB_RUNNING;
        j->pid = report->pid;
    } else if (j->state == JOB_STARTING) {
        note_failure(j, report);
    }
    changed(j);
}

static void job_free(struct job *j)
{
    LIST_REMOVE(j, link);
    struct job *other;
    LIST_FOREACH (other, &jobs, link)
        if (other->sponsor == j)
            other->sponsor = NULL;
    timer_stop(&j->kill_timer);
    timer_stop(&j->review_timer);
    parcel_free(&j->launch);
    free(j);
}

/* Sees for itself whether a job without a supervisor is empty, and frees a released one. */
static void review(void *job)
{
    struct job *j = job;
    if (!j->tether && !j->empty && family_is_empty(family_of(j))) {
        note_empty(j);
        changed(j);
    }
    if (!j->notify && job_is_gone(j))
        job_free(j);
}

static void kill_until_empty(void *job)
{
    struct job *j = job;
    j->killing = true;
    family_halt_and_signal(family_of(j), SIGKILL);
    timer_start(&j->kill_timer, KILL_INTERVAL_MS);
    if (!j->tether)
        timer_start(&j->review_timer, 0);
}

struct job *job_start(struct parcel *launch, struct timer *notify, struct err *e)
{
    struct job *j = mem_zalloc(sizeof *j);
    j->notify = notify;
    j->launch = *launch;
    *launch = PARCEL_INIT;
    j->brand = brand_new();
    msg_put_u64(&j->launch.message, LAUNCH_BRAND, j->brand);
    j->kill_timer = (struct timer){.fire = kill_until_empty, .owner = j};
    j->review_timer = (struct timer){.fire = review, .owner = j};
    LIST_INSERT_HEAD(&jobs, j, link);
    if (j->launch.message.overflowed)
        err_set(e, &ERR_TOO_LARGE, "the command's arguments and environment are too large");
    else
        j->tether = tether_launch(&j->launch, on_report, j, e);
    if (j->tether)
        return j;
    job_free(j);
    return NULL;
}

void job_release(struct job *j)
{
    j->notify = NULL;
    timer_start(&j->review_timer, 0);
}

static pid_t parent_of(pid_t pid)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    AUTO_BUF struct buf stat = {.max = KIB(4)};
    file_read(AT_FDCWD, path, &stat);
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    const char *after_name = strrchr(buf_str(&stat), ')');
    return after_name && strlen(after_name) > 4 ? (pid_t)strtol(after_name + 4, NULL, 10) : 0;
}

/* Among the jobs from `first` to the end of the list. */
static struct job *find_above(pid_t process, struct job *first)
{
    uint64_t brand = brands_are_used() ? brand_of(process, NULL) : 0;
    for (struct job *j = first; brand && j; j = LIST_NEXT(j, link))
        if (j->brand == brand)
            return j;
    for (int i = 0; i < MAX_ANCESTORS && process > 1 && (process = parent_of(process)) > 1; i++)
        for (struct job *j = first; j; j = LIST_NEXT(j, link))
            if (family_of(j).supervisor == process)
                return j;
    return NULL;
}

void job_charge_to(struct job *j, pid_t process)
{
    /* Only older jobs follow j in the list, so no job can come to sponsor itself. */
    j->sponsor = find_above(process, LIST_NEXT(j, link));
}

const struct job *job_of_process(pid_t process)
{
    const struct job *j = find_above(process, LIST_FIRST(&jobs));
    while (j && j->sponsor)
        j = j->sponsor;
    return j;
}

static bool is_part_of(const struct job *part, const struct job *whole)
{
    while (part && part != whole)
        part = part->sponsor;
    return part != NULL;
}

bool job_is_gone(const struct job *j)
{
    const struct job *part;
    LIST_FOREACH (part, &jobs, link)
        if (!part->empty && is_part_of(part, j))
            return false;
    return true;
}

void job_signal(struct job *j, int signal_number)
{
    if (!j->empty)
        family_signal_group(family_of(j), signal_number);
}

void job_signal_all(struct job *j, int signal_number)
{
    struct job *part;
    LIST_FOREACH (part, &jobs, link) {
        if (part->empty || !is_part_of(part, j))
            continue;
        if (signal_number == SIGKILL)
            kill_until_empty(part);
        else
            family_signal(family_of(part), signal_number);
    }
}

void job_terminate(struct job *j)
{
    struct job *part;
    LIST_FOREACH (part, &jobs, link) {
        if (part->empty || part->kill_timer.armed || !is_part_of(part, j))
            continue;
        timer_start(&part->kill_timer, GUEST_KILL_GRACE_MS);
        family_halt_and_signal(family_of(part), SIGTERM);
    }
}

void jobs_kill_everything(void)
{
    struct job *j;
    LIST_FOREACH (j, &jobs, link)
        j->killing = true;
    kill(-1, SIGKILL);
}

void jobs_orphan_ended(pid_t pid, int status, uint64_t peak_memory)
{
    struct job *j;
    LIST_FOREACH (j, &jobs, link) {
        /* The report that names this pid may still be in the socket. */
        if (j->tether && j->state == JOB_STARTING)
            tether_poll(j->tether);
        if (j->state == JOB_RUNNING && j->pid == pid) {
            note_exit(j, status, peak_memory);
            changed(j);
        }
        if (!j->tether && !j->empty && !j->review_timer.armed)
            timer_start(&j->review_timer, REVIEW_DELAY_MS);
    }
}
