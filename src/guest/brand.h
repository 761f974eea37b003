/* brand.h: telling which command a process belongs to, under gVisor.
 *
 * Its older releases have no subreapers and list no children. So each command is given a hard
 * RLIMIT_RSS of its own, which limits nothing and which all that it starts inherits. The steward
 * asks for this by giving the guest BRAND_CEILING. */
#pragma once

#include "base/proctree.h"

#include <stdbool.h>
#include <stdint.h>

#define BRAND_CEILING (UINT64_C(1) << 62)

bool brands_are_used(void);
/* One that no command has had, or 0 if they are not used. */
uint64_t brand_new(void);
/* For good: later changes of that limit do nothing, nor do signals to the guest. It allocates
 * nothing. Sets errno. */
int brand_take(uint64_t brand, pid_t supervisor);
/* 0 for a process that has none. The supervisor, which may be NULL, is a pid in the box. */
uint64_t brand_of(pid_t pid, pid_t *supervisor);
/* Visits each process in a /proc, but for the first. */
void brand_visit_all(int proc_fd, proctree_visitor *visit, void *context);
