/* sandbox.h: a keeper's hold on one run of a jail and of the sandbox in it. */
#pragma once

#include "launcher/start.h"
#include "launcher/warden_line.h"

struct sandbox {
    struct launch *launch;
    struct started *box;
    struct warden_line line;
    int saved_fd;
    bool still;
    bool on_disk; /* it has ended, and goes on from BOX_SAVED */
};

/* The steps of a start, in their order. */
/* Empties a folder in the box's directory, or makes it, and returns it. */
int sandbox_clear(const struct launch *launch, const char *folder, struct err *e);
/* Builds the jail, and boots the sandbox or resumes BOX_ORIGIN; that one stays still. */
int sandbox_start(struct sandbox *s, bool resumes, struct err *e);
/* Has the steward build the box, under this name. */
int sandbox_set_up(struct sandbox *s, const char *name, struct err *e);
/* Notes what the sandbox is, as BOX_NOTE. */
int sandbox_note(const struct sandbox *s, struct err *e);
/* Makes it this box, with these STF_INPUTs, and lets it run. */
int sandbox_wake_anew(struct sandbox *s, struct slice inputs, struct err *e);

/* These three do nothing that is done already. */
int sandbox_still(struct sandbox *s, struct err *e);
/* Once still. With `leave`, it then uses no memory. */
int sandbox_save(struct sandbox *s, bool leave, struct err *e);
/* After a failure it stays still. */
int sandbox_go(struct sandbox *s, struct err *e);
/* Before its end: has a microVM write out its files, but waits only a few seconds. */
void sandbox_wind_up(struct sandbox *s);
/* Has the keeper end the box, for this reason. */
void sandbox_give_up(struct sandbox *s, const struct err *why);

/* Leaves `usage` empty if the sandbox is still, or slower than that. */
void sandbox_sample(struct sandbox *s, int64_t patience, bool if_busy, struct buf *usage);
void sandbox_kill_tree(struct sandbox *s, uint64_t pid);
void sandbox_block_writes(struct sandbox *s, bool blocked);
/* Ends the jail, so that another can be started. */
void sandbox_end(struct sandbox *s);
