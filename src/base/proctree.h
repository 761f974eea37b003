/* proctree.h: the descendants of a process, as /proc shows them now. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

typedef void proctree_visitor(pid_t pid, void *context);

/* Visits every descendant of root, parents first, and returns how many. A process's children are
 * listed before it is visited, so the visitor may kill it. Processes can be born or change parent
 * meanwhile: to end them all, repeat until none is left. */
size_t proctree_visit(pid_t root, proctree_visitor *visit, void *context);
size_t proctree_signal(pid_t root, int signal_number);
