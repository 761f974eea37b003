/* intake.h: whether a box has taken in content that strangers may have written, by what the host
 * saw. It is never taken back, and goes with the box's files into snapshots, forks and rollbacks.
 */
#pragma once

#include "daemon/core/box.h"

#define INTAKE_NETWORK "the network"
#define INTAKE_OUTSIDER "a writer outside any box"
#define INTAKE_PORT "a connection to a port"
#define INTAKE_INPUT "files or input from its caller"
#define INTAKE_DRIVE "the drive"
#define INTAKE_MEMORY "an untrusted memory"

/* For a new box, before it is first stored. */
void intake_begin(struct box *box, const struct box_request *request);
/* For one that has outlived a daemon. */
void intake_adopt(struct box *box);
/* The box is about to get this SNAPSHOT's files. The caller saves it. */
void intake_inherit(struct box *box, const json_t *snapshot);
/* Call it before the content reaches the box. `source` is for people. */
void intake_note(struct box *box, const char *source);
/* A new array of the sources so far, which is empty if the box has had none. */
json_t *intake_list(struct box *box);
