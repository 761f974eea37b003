/* shell_script.h: the shell code that saves and restores a persistent shell.
 * A saved state is: the working directory, a newline, a NUL, commands, a NUL. */
#pragma once

#include "base/buf.h"

struct shell_resumption {
    bool is_bash;
    struct slice state; /* empty for a new shell */
    bool had_terminal, has_terminal;
    struct slice launch;  /* for the environment that the shell starts with */
    struct slice request; /* its GF_CWD and GF_ENV apply on top of the state */
};

/* Runs what LAUNCH_RESTORE_FD holds, then $__hutch_command. */
const char *shell_script_wrapper(bool is_bash);
/* Writes what goes into LAUNCH_RESTORE_FD, which also arranges the saving. */
void shell_script_restore(struct buf *out, const struct shell_resumption *r);
bool shell_script_state_is_whole(struct slice state);
/* Makes a saved state also export these GF_ENV fields, if there is room. */
void shell_script_add_exports(struct buf *state, bool is_bash, struct slice variables);
