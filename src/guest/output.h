/* output.h: a command's stdout and stderr, kept in two rings within the box's budget.
 *
 * A ring starts at one page and doubles as it fills. While a reader is there, or is waited for, the
 * command is held back rather than lose what is unsent or the half ring before it. */
#pragma once

#include "guest/loop.h"
#include "guest/ring.h"
#include "guest/stream.h"

enum { OUTPUT_LANES = 2 };

struct lane {
    struct output *output;
    struct watch source;
    struct ring ring;
    uint64_t needed_from; /* what the slowest reader has been sent, or the last one had */
    uint64_t exit_at;
    uint64_t sum;      /* of its first GUEST_SUMMED_OUTPUT bytes, up to the exit */
    int64_t sipped_at; /* the last small read, on the steady clock */
    bool is_enlarged;
};

struct output {
    struct lane lanes[OUTPUT_LANES];
    struct stream_group readers;
    bool lossless;
    bool sealed;        /* the exit offsets are fixed */
    struct timer grace; /* armed while a reader is waited for */
    struct timer *notify;
    TAILQ_ENTRY(output) link;
};

/* Takes over the two non-blocking descriptors; either may be -1. Starts notify when one ends. */
void output_init(struct output *o, const int fds[OUTPUT_LANES], bool lossless,
                 struct timer *notify);
/* There must be no reader left. */
void output_free(struct output *o);
/* Whether any process can still write to it. */
bool output_is_open(const struct output *o);
/* Takes what has been written so far, even while the command is held back. */
void output_take_pending(struct output *o);
/* Fixes the exit offsets. Later output is still kept. */
void output_seal(struct output *o);
/* Call after a change to the readers, the grace period or a lane's needed_from. */
void output_resume(struct output *o);
/* Its reader is not coming back. */
void output_stop_waiting(struct output *o);
