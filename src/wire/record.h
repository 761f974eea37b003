/* record.h: the binary form of a process's output on the API. A record is: kind (1 byte), offset
 * (8), length (4), payload; numbers are big-endian. */
#pragma once

#include "base/buf.h"

#define RECORD_MEDIA_TYPE "application/vnd.hutch.output"

enum { RECORD_HEADER_SIZE = 13, RECORD_MAX_PAYLOAD = 64 * 1024 };

enum record_kind {
    RECORD_STDOUT = 1, /* bytes, which start at the offset */
    RECORD_STDERR,
    RECORD_EXIT,  /* a result without its output, in JSON; the last record */
    RECORD_ERROR, /* an error in JSON; the last record */
};

struct record {
    enum record_kind kind;
    uint64_t offset;
    struct slice payload;
};

bool record_put(struct buf *out, struct record record);
/* 1 with a record that borrows from in; 0 if more input is needed; -1 if it is malformed. */
int record_take(struct slice *in, struct record *out);
