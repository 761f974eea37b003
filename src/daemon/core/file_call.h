/* file_call.h: an operation on a box's files. The guest carries it out, so a path is only ever
 * resolved inside the box. Each becomes one event. */
#pragma once

#include "daemon/core/box.h"

struct file_request {
    enum guest_op op;
    const char *path;
    const char *user, *target, *after; /* NULL where they do not apply */
    bool has_mode, follow, recursive, details;
    uint64_t mode, offset, limit;
    const json_t *xattrs; /* {NAME: VALUE}, or NULL */
};

struct file_call {
    struct box *box;
    struct stream *stream;
    enum guest_op op;
    struct buf fields;
    uint64_t bytes; /* for the caller to count, for the event */
    const char *event_type;
    json_t *event_data; /* NULL once the event is added */
};

struct file_call *file_call_open(struct box *box, const struct file_request *request,
                                 struct task *owner, struct err *e);
/* The same again, from the `op` and `fields` of an earlier one. */
struct file_call *file_call_repeat(struct box *box, enum guest_op op, struct slice fields,
                                   struct task *owner, struct err *e);
/* As stream_outcome(); the event is added when that is first known. */
int file_call_outcome(struct file_call *call, struct err *e);
/* Cancels it if it is unfinished. Accepts NULL. */
void file_call_drop(struct file_call **call);
/* Such a call works on a box that a stop keeps, once stand_in_await() has allowed it. */
bool file_op_only_reads(enum guest_op op);

/* The guest's messages in the API's shapes. */
json_t *file_describe_entry(struct slice entry);
json_t *file_describe_change(struct slice change);
