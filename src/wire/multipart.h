/* multipart.h: reading multipart/form-data as it arrives, with no I/O. Failures are ERR_INVALID. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum { MULTIPART_MAX_HEAD = 16 * 1024, MULTIPART_MAX_NAME = 4096 };

enum multipart_event {
    MULTIPART_FAILED = -1,
    MULTIPART_MORE,    /* keep what is left of the input, and add to it */
    MULTIPART_PART,    /* one begins, and its names are filled in */
    MULTIPART_CONTENT, /* some of its bytes */
    MULTIPART_PART_END,
    MULTIPART_END, /* from then on, all input is dropped */
};

struct multipart {
    /* Of the current part, as its sender meant them. */
    char name[MULTIPART_MAX_NAME], filename[MULTIPART_MAX_NAME];
    bool has_filename;

    char delimiter[76];
    int state;
};

/* `content_type` is the header's value. */
int multipart_start(struct multipart *m, struct slice content_type, struct err *e);
/* Takes the next event from in. It never leaves more than MULTIPART_MAX_HEAD bytes with MORE. */
enum multipart_event multipart_take(struct multipart *m, struct slice *in, struct slice *content,
                                    struct err *e);
