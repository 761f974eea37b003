/* lane.h: one direction of a relay between two flows. */
#pragma once

#include "gate/flow.h"

enum lane_state { LANE_OPEN, LANE_FINISHED, LANE_SOURCE_FAILED, LANE_SINK_FAILED };

/* Start one zeroed, and free `held` in the end. */
struct lane {
    enum lane_state state;
    struct buf held;
    bool saw_eof;
};

/* Moves what it can, and then the end, unless the lane is no longer open. */
void lane_pump(struct lane *lane, struct flow *from, struct flow *to);
