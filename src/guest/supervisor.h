/* supervisor.h: the parent of one command at a time. It is a subreaper, so all that the command
 * starts stays beneath it; once that is gone it takes the next launch from its socket.
 *
 * It is this program executed afresh: it holds none of the guest's memory, and it is small enough
 * to vfork from. The workload may stop or kill it, and job.h copes with both. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define SUPERVISOR_NAME "hutch-supervise"

enum { SUPERVISOR_FD = 3 };

enum report_kind {
    REPORT_STARTED = 1, /* pid */
    REPORT_NO_FORK,     /* value: errno, here and in the next two */
    REPORT_BAD_CWD,
    REPORT_BAD_SETUP,
    REPORT_EXITED, /* pid, value: the wait status, peak_memory */
    REPORT_EMPTY,  /* always the last for a launch */
};

struct report {
    uint32_t kind;
    pid_t pid;
    int64_t value;
    uint64_t peak_memory;
};

int supervisor_main(void);
void supervisor_report(struct report report);
