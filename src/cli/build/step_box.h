/* step_box.h: the box of one step, which is gone when we are, and the commands in it. */
#pragma once

#include "cli/api.h"
#include "cli/new_box.h"
#include "cli/output.h"

/* Start one zeroed. */
struct step_boxes {
    struct new_box online;  /* for RUN */
    struct new_box offline; /* without --allow and --secret */
    bool lacks_root[2];     /* by whether the image is based on `host` */
};

struct step_box {
    struct conn holder, conn;
    char id[BOX_ID_SIZE];
    bool has_root; /* otherwise its one user stands in for every other */
};

#define STEP_BOX_INIT ((struct step_box){.holder = CONN_INIT, .conn = CONN_INIT})
#define AUTO_STEP_BOX __attribute__((cleanup(step_box_close)))

int step_boxes_prepare(const struct args *args, struct step_boxes *out, struct err *e);
void step_boxes_free(struct step_boxes *boxes);

/* `image` is the API's Image, or NULL for `host`. */
int step_box_open(struct step_boxes *boxes, const json_t *image, bool online, struct step_box *out,
                  struct err *e);
void step_box_close(struct step_box *box);
/* Takes a Command, and runs it as `user`: empty for root. Fails unless it exits with 0. */
int step_box_run(struct step_box *box, json_t *command, const char *user, bool quiet,
                 struct err *e);

/* One of wire/copy_step.h's commands. */
struct copy_step {
    struct step_box *box;
    struct process_ref process;
    struct buf unsent, errors;
    uint64_t sent;
    output_sink *sink; /* for its stdout */
    void *context;
};

#define AUTO_COPY_STEP __attribute__((cleanup(copy_step_free)))

/* Takes the array of words. Start `out` zeroed. */
int copy_step_start(struct step_box *box, json_t *words, struct copy_step *out, struct err *e);
int copy_step_write(struct copy_step *step, struct slice bytes, struct err *e);
/* Ends its input and waits for it. */
int copy_step_finish(struct copy_step *step, struct err *e);
void copy_step_free(struct copy_step *step);
