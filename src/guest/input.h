/* input.h: a command's stdin, and GUEST_INPUT, the streams that write to it. One writes at a time:
 * a new one waits behind those whose data has all arrived, and supersedes any other. */
#pragma once

#include "guest/job.h"
#include "guest/loop.h"
#include "guest/stream.h"

struct input {
    struct watch sink;
    struct stream_group writers;
    uint64_t written;
    struct job *const *job; /* the command's, which may come to be NULL */
    bool is_terminal;
    bool is_mid_line;
    bool is_enlarged;
};

/* Takes over the non-blocking descriptor, which is -1 for a stdin that is closed. */
void input_init(struct input *in, int fd, bool is_terminal);
/* Has the foreground group get a signal that a numb terminal does not send. */
void input_signal(const struct input *in, int signal_number);
void input_close(struct input *in);
int input_open(struct input *in, struct stream *s, struct slice request, struct err *e);
