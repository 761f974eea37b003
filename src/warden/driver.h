/* driver.h: one kind of sandbox. Calls may block, but only in sandbox_wait(), with a deadline.
 * The warden has one sandbox, so a driver keeps its own state in statics. */
#pragma once

#include "warden/sandbox.h"

struct driver {
    const char *name;
    /* A save that fails may lose the sandbox, so none is tried without the steward's word. */
    bool fragile;

    /* Starts it with sandbox_spawn() and leaves it running: afresh if memory_fd is -1, or else from
     * the files in that directory, which may be removed once the steward has answered. */
    int (*start)(struct sandbox *s, int memory_fd, struct err *e);
    /* Stops everything in it, whatever its kernel does. */
    int (*still)(struct sandbox *s, struct err *e);
    /* Writes a still sandbox into WARDEN_SAVED_FD, which is empty. Where it cannot go on after
     * that, this calls sandbox_end(). With `leave`, the caller will. */
    int (*save)(struct sandbox *s, bool leave, struct err *e);
    /* Undoes still(). */
    int (*go)(struct sandbox *s, struct err *e);

    /* The rest may be NULL. */
    /* Its processes are gone, or never started: forgets them, so that start() works again. */
    void (*end)(struct sandbox *s);
    /* Appends to STEWARD_SETTLE what else this version cannot save. */
    void (*put_weaknesses)(const struct sandbox *s, struct buf *request);
    /* Appends usage fields of launcher.h, which count before the steward's. */
    void (*measure)(struct sandbox *s, struct buf *usage);
    /* Whether it has done so little since the last call that asking it would cost more. */
    bool (*has_slept)(const struct sandbox *s);
    /* Called between requests while it runs. Returns the milliseconds until the next call. */
    int64_t (*tick)(struct sandbox *s);
};

extern const struct driver driver_gvisor, driver_qemu;
