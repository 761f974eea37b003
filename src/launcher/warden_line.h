/* warden_line.h: the keeper's end of wire/warden.h. */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "wire/warden.h"

struct warden_line {
    int fd;
    int stop_fd;      /* no call waits once this is readable, */
    int64_t deadline; /* nor past this, on the wall clock */
    uint64_t asked, answered;
    bool lost;
    struct err last_words; /* once lost */
};

#define WARDEN_MESSAGE ((struct buf){.max = WARDEN_MAX_MESSAGE})

/* Sends `fields`, which may be NULL, and waits for the answer, of which `answer` may be too. */
int warden_line_call(struct warden_line *line, enum warden_op op, const struct buf *fields,
                     int64_t patience, struct buf *answer, struct err *e);
/* For when fd is readable between calls: a late answer, or the end. */
void warden_line_hear(struct warden_line *line);
