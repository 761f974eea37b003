/* projects.h: what a box's life cycle calls for its --project.
 *
 * A client uploads a baseline: a tree, which fills one box's /workspace, and a manifest of it, with
 * which the guest later finds what has changed. The setting "project" names the baseline. The
 * daemon only carries these bytes, and never learns where on the host they came from. */
#pragma once

#include "daemon/core/box.h"

/* Once the boxes are adopted: clears up after a crash, and from then on expires what is kept. */
void projects_start(void);

/* `given` is the request's member, or NULL. 1 if the box is to be filled, 0 if not, or -1. */
int project_read_request(const json_t *given, json_t *settings, struct err *e);
/* For every new box, once its guest answers. 0 while it is under way, and then the box's task will
 * be woken; 1 when it is done; or -1. */
int project_start_step(struct box *box, bool fills, struct err *e);

/* Whether the box must be asked for its changes before its files go. */
bool project_is_unsaved(const struct box *box);
/* Does nothing unless they are unsaved. */
void project_lose(const struct box *box, const char *why);
void project_box_ended(const struct box *box);

struct project_saving;
struct project_saving *project_saving_begin(struct box *box);
/* 0 while it is under way; 1 when the changes are saved, or lost for good; -1 if the guest has
 * gone, so that another may be asked. Sets *heard when the guest has sent something. */
int project_saving_step(struct project_saving *s, bool *heard, struct err *e);
/* Accepts NULL. */
void project_saving_drop(struct project_saving **s);
