/* output.h: a process's output on its way to ours, each byte once however often the daemon
 * changes. */
#pragma once

#include "cli/api.h"

typedef int output_sink(void *context, bool is_stderr, struct slice bytes, struct err *e);

struct output_request {
    struct process_ref process;
    bool follow; /* until the process ends */
    bool gather; /* into the result, rather than print it */
    /* For stdout and stderr. Without an offset, from the oldest byte that is kept. */
    bool has_offset[2];
    uint64_t offset[2];
    output_sink *sink; /* takes the bytes in place of our stdout and stderr; may be NULL */
    void *context;
};

/* Returns the result, or JSON's null if the process still runs. The connection is closed after a
 * failure, so that the process does not wait for us. */
json_t *output_read(struct conn *conn, const struct output_request *request, struct err *e);
