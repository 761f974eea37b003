/* sandbox_start.h: bringing a box up in a sandbox: cold, from a template or from a snapshot. */
#pragma once

#include "launcher/sandbox.h"

/* QEMU's id differs from box to box, and nothing else can reach the file. */
enum { VM_DISK_MODE = 0666 };

/* Once the launch has its image, grants and ids: settles its CPUs, its outer limits and its
 * sandbox's program, and refuses a snapshot that it could not start from. Changes nothing. */
int sandbox_resolve(struct launch *launch, struct err *e);
/* Once the launch is prepared. After a failure, the jail may have to be ended. */
int sandbox_bring_up(struct sandbox *s, struct err *e);

/* For template.c. */
int sandbox_make_disk(const struct launch *launch, struct err *e);
int sandbox_clear_saved(struct sandbox *s, struct err *e);
