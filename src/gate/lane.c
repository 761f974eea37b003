#include "gate/lane.h"

#include "gate/http/tls.h"
#include "wire/frame.h"

static enum lane_state pump(struct lane *lane, struct flow *from, struct flow *to)
{
    for (;;) {
        int status = flow_flush(to, &lane->held);
        if (status == 0 && lane->saw_eof && (status = to->ops->finish(to)) == 0)
            return LANE_FINISHED;
        if (status < 0)
            return status == FLOW_WAIT ? LANE_OPEN : LANE_SINK_FAILED;
        ssize_t n = flow_read_into(from, &lane->held, FRAME_MAX_DATA);
        if (n < 0) {
            buf_free(&lane->held);
            return n == FLOW_WAIT ? LANE_OPEN : LANE_SOURCE_FAILED;
        }
        lane->saw_eof = n == 0;
        if (lane->saw_eof)
            tls_end_like(to, from);
    }
}

void lane_pump(struct lane *lane, struct flow *from, struct flow *to)
{
    lane->held.max = FRAME_MAX_DATA;
    if (lane->state == LANE_OPEN)
        lane->state = pump(lane, from, to);
}
