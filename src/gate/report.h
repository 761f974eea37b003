/* report.h: what the gate tells the daemon of a box. Events go in batches, at a limited rate for
 * each box; the rest are counted in network.summary, and so are all while the daemon lags. */
#pragma once

#include "gate/box.h"

enum {
    REPORT_EVENT_BURST = 2000,
    REPORT_EVENTS_A_SECOND = 100,
    REPORT_DENIAL_BURST = 500,
    REPORT_DENIALS_A_SECOND = 20,
    REPORT_FOLD_MS = 1000, /* for which a denial stands for those that are the same */
};

void reporter_open(struct box *box);
/* Sends what is left. */
void reporter_close(struct box *box);

/* Tells the daemon at once, and then appends the field that tells the guest. */
void report_denial(struct box *box, const struct denial *denial, struct buf *fields);
/* The next denial is an event even if it is a repeat. */
void report_forget_denials(struct box *box);
/* Its byte counts have changed. */
void report_use_later(struct box *box);
/* Sends all that there is now. */
void report_flush(struct box *box);
/* `has_links` has changed: a box must be awake while another is connected to it. */
void report_knock(struct box *box);
