/* shell.h: persistent shells. None is a lasting process: each command gets a fresh shell that reads
 * the last saved state from one pipe and writes its own to another as it exits. So no shell text
 * can wedge the next command, and a full disk does not matter. */
#pragma once

#include "base/err.h"
#include "guest/parcel.h"

#include <sys/types.h>

/* One command in one shell. */
struct shell_run;

/* Completes a launch that has its stdio and environment, from GF_SHELL and GF_COMMAND. Each user
 * has shells of their own. */
struct shell_run *shell_run_new(struct parcel *launch, struct slice request, uid_t uid,
                                bool terminal, struct err *e);
/* After the shell has exited: keeps the state that it saved. False if there is none, or too much.
 */
bool shell_run_commit(struct shell_run *run);
/* Accepts NULL. */
void shell_run_free(struct shell_run *run);
/* Sets these GF_ENV fields in every shell. */
void shells_export(struct slice variables);
