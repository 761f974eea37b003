/* feed.h: our stdin on its way to a process. It blocks, so it needs a thread of its own. */
#pragma once

#include "cli/api.h"

#include <stdatomic.h>

struct feed {
    struct process_ref process;
    bool raw;         /* put our terminal in raw mode, once it is ours */
    bool shared;      /* others may write too, and Ctrl-P Ctrl-Q on a raw terminal detaches */
    bool closes;      /* pass the end of our stdin on */
    bool answers;     /* Ctrl-] opens the prompt of approvals/prompt.h */
    atomic_bool stop; /* set by another thread: send nothing more */
};

/* False if stdin is /dev/null. */
bool feed_has_input(void);
/* Returns true if the user asked to detach, and false when there is nothing more to do. */
bool feed_run(struct feed *feed);
