/* output.h: reading a command's output from any offset. It comes from the guest while the box
 * lives, and carries on from what was saved if the box ends meanwhile. */
#pragma once

#include "daemon/core/process.h"

#define OUTPUT_OLDEST UINT64_MAX
/* For both lanes or neither: only what comes from now on. */
#define OUTPUT_NEWEST (UINT64_MAX - 1)

struct output_piece {
    enum guest_lane lane;
    uint64_t offset;
    struct slice bytes; /* at most FRAME_MAX_DATA; valid until the next call */
};

enum output_status {
    OUTPUT_FAILED = -1,
    OUTPUT_WAIT,
    OUTPUT_PIECE,
    OUTPUT_ENDED,  /* that was all, and the process has its result */
    OUTPUT_PAUSED, /* that was all for now, and it was not to be followed */
};

struct output;

/* Wakes owner when there is more. */
struct output *output_open(struct process *p, const uint64_t from[2], bool follow,
                           struct task *owner, struct err *e);
enum output_status output_next(struct output *o, struct output_piece *piece, struct err *e);
/* Whether the offsets have been accepted, so that only the box's end could fail it now. */
bool output_has_begun(const struct output *o);
/* The bytes that went with the box before they could be read. */
uint64_t output_missed(const struct output *o);
/* Accepts NULL. */
void output_drop(struct output **o);
