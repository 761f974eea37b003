/* plumbing.h: the pipes or the terminal between the guest and a command. The command's ends go into
 * its launch; the guest's are non-blocking. Failures set errno. */
#pragma once

#include "guest/parcel.h"

#include <sys/ioctl.h>
#include <sys/types.h>

struct plumbing {
    int input;
    int output[2];
    int terminal; /* the command's side: holding it keeps the terminal from hanging up */
};

#define PLUMBING_INIT ((struct plumbing){-1, {-1, -1}, -1})

/* These two add stdin, stdout and stderr to the launch. */
int plumbing_make_pipes(struct plumbing *p, struct parcel *launch, bool with_stdin);
int plumbing_make_terminal(struct plumbing *p, struct parcel *launch, struct winsize size,
                           uid_t owner);
void plumbing_close(struct plumbing *p);

/* Adds one end of a new pipe to the launch, and returns the other. */
int plumbing_add_pipe(struct parcel *launch, bool command_reads);
/* Returns the non-blocking master side of a new terminal, and sets *slave. */
int plumbing_open_terminal(int *slave);
