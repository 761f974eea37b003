/* in_pod.h: what differs for the guest of a pod, where hutch-pod is the first process and the guest
 * is its child. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Takes over the orphans of the box. Fails if our parent is not the first process. */
int in_pod_begin(void);
bool in_pod(void);
/* For a supervisor, and so for its commands. The kernel keeps only a first process from signals,
 * so a filter ignores those for the guest. kill(-1) would include it, and is refused. This is for
 * `pkill` and the like: a program that tries can still end its own box. Sets errno. */
int in_pod_spare(pid_t guest);
