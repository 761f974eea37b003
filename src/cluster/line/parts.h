/* parts.h: what the files of a line share. Whatever the pod sends is hostile. */
#pragma once

#include "cluster/line/dialler.h"
#include "cluster/line/line.h"
#include "cluster/line/snapshots.h"
#include "duct/duct.h"
#include "wire/pod.h"

/* One of the daemon's links. */
struct tether {
    int fd;
    struct watch readable;
};

enum { USAGE_FIGURES = LF_DISK_HITS - LF_USED_MEMORY + 1 };

struct keeper {
    char box[BOX_ID_SIZE];
    struct tether link;
    json_t *enforced;
    bool disk_in_memory, needs_gvisor, was_ready;
    uint32_t ready_stream, sample_stream; /* or 0 */
    struct replay *files;                 /* while they go to the pod */
    int64_t deadline;
    bool must_renew, must_sample;
    int channels[DUCT_CHANNELS]; /* the daemon's ends, which outlast any one daemon */
    uint64_t usage[USAGE_FIGURES];
    bool has_news;
    int64_t news_due;
};

struct line {
    struct task task, *owner;
    struct dialler dialler;
    struct duct duct;
    enum line_state state;
    int64_t state_since;
    struct err trouble;
    uint64_t disk_limit;
    uint32_t last_stream;
    struct line_probe {
        uint32_t stream;
        enum line_reach reach;
    } probes[LINE_MAX_PROBES];
    struct keeper keeper;
    TAILQ_HEAD(, errand) errands; /* only the first is under way */
};

/* In line.c. */
/* Ends the line because the box's time is over. */
void line_expire(struct line *line);
/* Sends a request, and returns its stream. */
uint32_t line_ask(struct line *line, enum pod_op op, const struct buf *fields);
/* Returns -1 if a message of the pod's is an error, which is then fit to pass on. */
int line_get_error(struct slice message, struct err *e);
void tether_hold(struct tether *t, int fd, struct task *task);
/* Returns the descriptor, or -1. */
int tether_release(struct tether *t);

/* In keeper.c and errands.c. The frames of streams that are not theirs are ignored. The steps
 * return in how many milliseconds they are due again, or -1. */
void keeper_init(struct keeper *k);
void keeper_hear(struct line *line, const struct frame *frame);
int64_t keeper_step(struct line *line);
/* `why` is NULL if the box's time was over. */
void keeper_end(struct line *line, const struct err *why);
void errands_hear(struct line *line, const struct frame *frame);
int64_t errands_step(struct line *line);
void errands_end(struct line *line);
