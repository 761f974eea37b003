/* processes.h: the box's processes, which are all of the container's but ours. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

struct process {
    pid_t pid, parent;
    char state;
    uint64_t threads, memory;
    uint64_t cpu_ms; /* with that of the children that it has waited for */
};

struct census {
    struct process *processes; /* by rising pid */
    size_t count;
};

#define AUTO_CENSUS __attribute__((cleanup(census_free)))

struct census census_take(void);
void census_free(struct census *census);

/* Sets each one's soft limit to 0, or lifts it. A hard one could never be lifted again. */
void processes_block(int resource, bool blocked, pid_t spared);

/* With no cgroup to write and no right to trace, it takes SIGSTOP. A process can arrange to be
 * continued, so repeat this while they are to be still. */
void processes_stop(void);
/* Those that were stopped before stay so. */
void processes_continue(void);
bool processes_are_stopped(void);
