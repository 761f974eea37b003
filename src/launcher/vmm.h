/* vmm.h: the program that runs a sandbox, runsc or QEMU, as this host has it. */
#pragma once

#include "launcher/host.h"
#include "wire/saved_note.h"

#define HOME_VERSIONS "versions" /* what each program has said that it is */

struct vmm {
    char path[PATH_MAX]; /* with no link in it */
    char version[SAVED_TEXT_SIZE];
};

/* HUTCH_RUNSC or HUTCH_QEMU, or else the system's own. Only the first call for a program runs it.
 */
int vmm_find(enum walls walls, struct vmm *out, struct err *e);
const char *vmm_name(enum walls walls);
/* Answers LAUNCHER_PROBE. */
int vmm_probe(struct slice request, struct buf *answer, struct err *e);
