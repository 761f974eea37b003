/* job.h: one main process and all that it starts, from its launch until the last of them is gone.
 * If the workload kills the supervisor, the guest inherits the main process and sees its end. */
#pragma once

#include "guest/loop.h"
#include "guest/parcel.h"
#include "guest/tether.h"

enum job_state { JOB_STARTING, JOB_RUNNING, JOB_EXITED, JOB_FAILED };

struct job {
    enum job_state state;
    pid_t pid;
    int status; /* as from wait() */
    uint64_t peak_memory;
    struct err failure;

    /* The rest is job.c's own. */
    struct timer *notify;
    struct parcel launch;
    struct tether *tether;
    struct job *sponsor;
    unsigned attempts;
    bool empty, killing;
    uint64_t brand; /* of brand.h, or 0 */
    struct timer kill_timer, review_timer;
    LIST_ENTRY(job) link;
};

/* Empties launch. Starts notify after each change of state, and when the job is gone. */
struct job *job_start(struct parcel *launch, struct timer *notify, struct err *e);
/* The job runs on, and is freed when it is gone. */
void job_release(struct job *j);
/* Makes j a part of the job that this process belongs to, for the calls below. */
void job_charge_to(struct job *j, pid_t process);
/* The whole job that this process belongs to, or NULL if that cannot be told. */
const struct job *job_of_process(pid_t process);
bool job_is_gone(const struct job *j);
/* 0 if it is gone. */
pid_t job_supervisor(const struct job *j);

/* To the main process's group. */
void job_signal(struct job *j, int signal_number);
/* To every process. KILL is repeated until they are gone. */
void job_signal_all(struct job *j, int signal_number);
/* TERM to every process, and KILL after the grace period. */
void job_terminate(struct job *j);

/* Kills every process in the box, and gives up on launches that are under way. */
void jobs_kill_everything(void);
void jobs_orphan_ended(pid_t pid, int status, uint64_t peak_memory);
