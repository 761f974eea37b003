/* keepsakes.h: what is fetched from an ending box and kept with its record: the output of its main
 * process, its project's changes, and /out. The daemon never looks into them. */
#pragma once

#include "daemon/core/box.h"

struct keepsake;

/* These wake the box's task. */
struct keepsake *keepsake_fetch_output(struct box *box, struct err *e);
/* The changes, if they are unsaved, and then /out, if it is wanted. */
struct keepsake *keepsake_fetch_out(struct box *box, struct err *e);
/* 0 while it is under way, 1 once it is kept, -1 on failure. */
int keepsake_step(struct keepsake *k, struct err *e);
/* Whether enough has arrived since the last call to go on waiting. */
bool keepsake_has_progressed(struct keepsake *k);
/* Discards what is unfinished. Accepts NULL. */
void keepsake_drop(struct keepsake **k);

/* A descriptor of the tar archive. */
int keepsake_open_out(const struct box *box, struct err *e);
int keepsake_collect_out(struct box *box, struct err *e);
void keepsake_remove_out(const struct box *box);
