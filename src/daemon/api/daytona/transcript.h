/* transcript.h: a command's output, gathered for one reply. It uses x->work and x->process. */
#pragma once

#include "daemon/api/call.h"

enum transcript_part { TRANSCRIPT_STDOUT, TRANSCRIPT_STDERR, TRANSCRIPT_BOTH };

/* Starts a Command, which it takes, and reads to its end. A `bound` one is killed if the client
 * leaves first. */
void transcript_run(struct exchange *x, json_t *command, bool bound);
/* Reads what x->process has written so far. */
void transcript_read(struct exchange *x);
/* 0 until the handler is woken; then 1, or -1. */
int transcript_step(struct exchange *x, struct err *e);
/* At most the first and the last 2 MiB, with a line wherever something is left out. */
json_t *transcript_text(const struct exchange *x, enum transcript_part part);

/* For whoever passes output on as it comes. */
struct transcript_piece {
    enum transcript_part part;
    uint64_t offset;
    struct buf bytes;
};

struct call *transcript_open(struct exchange *x, bool follow);
/* OUTPUT_PIECE, whose bytes the caller frees; OUTPUT_WAIT, OUTPUT_ENDED or OUTPUT_FAILED. */
enum output_status transcript_next(struct call *call, struct transcript_piece *piece,
                                   struct err *e);
