/* stillness.h: how a keeper stops its box and lets it go on, whatever its walls. A sandbox is asked
 * to settle; its jail is then frozen from outside too, where there is a cgroup for that. */
#pragma once

#include "launcher/freezer.h"
#include "launcher/sandbox.h"

struct stillness {
    struct freezer freezer;
    struct sandbox *sandbox; /* or NULL */
    int stop_fd;
};

/* Before the keeper is confined. */
void stillness_init(struct stillness *s, const struct cgroup *cgroup, pid_t first,
                    struct sandbox *sandbox, int stop_fd);
/* A failure must be followed by stillness_end(). */
int stillness_begin(struct stillness *s, struct err *e);
/* Once still: as sandbox_save(). */
int stillness_save(struct stillness *s, bool leave, struct err *e);
/* Only a sandbox can fail to go on, and is then as still as it was. */
int stillness_end(struct stillness *s, struct err *e);
/* Kills the first process, still or not, and returns whether there was one. `s` may be all zeros.
 */
bool stillness_kill(struct stillness *s, pid_t first);
