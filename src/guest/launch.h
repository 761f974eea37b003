/* launch.h: everything that a supervisor needs to start one command, as a parcel. Its first three
 * descriptors become the command's stdin, stdout and stderr. */
#pragma once

#include "guest/parcel.h"
#include "guest/user.h"

/* Text values end in a NUL. */
enum launch_field {
    LAUNCH_USER = 1, /* a struct user */
    LAUNCH_PROGRAM,  /* by default, the first argument */
    LAUNCH_ARG,
    LAUNCH_ENV, /* later ones win */
    LAUNCH_CWD,
    LAUNCH_CWD_OPTIONAL, /* start in / if it cannot be entered */
    LAUNCH_CWD_FD,       /* the fourth descriptor is the directory */
    LAUNCH_SHELL_FDS,    /* the fourth and fifth become the two below */
    LAUNCH_TERMINAL,     /* stdin becomes the controlling terminal */
    LAUNCH_MAX_PROCESSES,
    LAUNCH_OPEN_FILES,
    LAUNCH_NICENESS,
    LAUNCH_BRAND, /* see brand.h */
};

/* sh can name no descriptor above 9. */
enum { LAUNCH_RESTORE_FD = 8, LAUNCH_SAVE_FD = 9 };

/* The NAME=VALUE defaults that depend on having a terminal; NULL ends the list. */
const char *const *launch_mode_defaults(bool terminal);

/* Adds the user, the limits, and the environment: defaults, the box's, then the request's. */
int launch_put_context(struct parcel *launch, struct slice request, const struct user *user,
                       bool terminal, struct err *e);
/* Adds the request's GF_CWD, or the box's working directory. */
int launch_put_cwd(struct parcel *launch, struct slice request, struct err *e);
/* Adds the request's GF_ARG fields. */
int launch_put_arguments(struct parcel *launch, struct slice request, struct err *e);
/* Runs text with `shell -c`. With a wrapper, runs that instead, with the text in the variable
 * __hutch_command. */
int launch_put_shell_text(struct parcel *launch, const char *shell, struct slice text,
                          const char *wrapper, struct err *e);
