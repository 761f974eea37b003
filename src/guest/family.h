/* family.h: signalling all that one command has started, and nothing else, without forking. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Its members are the supervisor's descendants or, if that is gone, the main process's session
 * with its descendants; under gVisor, the processes that have its brand. */
struct family {
    pid_t supervisor; /* 0 if it is gone */
    pid_t leader;     /* the main process; 0 until it is known */
    bool leader_lives;
    uint64_t brand; /* or 0 */
};

bool family_is_empty(struct family f);
void family_signal(struct family f, int signal_number);
/* Only the members of the main process's group. */
void family_signal_group(struct family f, int signal_number);
/* Halts the members first, so that they can neither multiply nor take the CPU from the walk, then
 * signals and continues them. It can still miss one: to end them all, repeat. */
void family_halt_and_signal(struct family f, int signal_number);
