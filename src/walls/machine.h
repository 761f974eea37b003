/* machine.h: the files that tell programs how large their machine is, written to describe the
 * box. They are a courtesy; the limits themselves are elsewhere. */
#pragma once

#include "base/buf.h"

#include <sched.h>

/* As many of our own CPUs as the limit needs; each turn takes the next ones. */
int machine_choose_cpus(uint64_t millicpus, unsigned turn, cpu_set_t *out);
/* Fills a stand-in for /sys/devices/system/cpu. */
int machine_describe_cpus(int dir_fd, const cpu_set_t *cpus);
void machine_put_cpuinfo(struct buf *out, struct slice host_cpuinfo, const cpu_set_t *cpus);
/* Rewrites the file in place. `cached` is the part of `used` that can be reclaimed. */
int machine_write_meminfo(int fd, uint64_t limit, uint64_t used, uint64_t cached);
