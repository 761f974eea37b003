/* probe.h: the actions of wire/probe.h. Each gets its words, and returns a probe_outcome. */
#pragma once

#include "base/buf.h"
#include "wire/probe.h"

int probe_main(char **words);

/* The rest is for this folder. */
typedef int probe_action(char **words);
probe_action probe_open, probe_write, probe_setuid, probe_link, probe_variable, probe_descriptors,
    probe_process, probe_kernel, probe_call, probe_unix, probe_tcp, probe_udp, probe_lookup,
    probe_serve, probe_memory, probe_disk, probe_processes, probe_spin, probe_wait;

/* Prints the text (%m works), and returns the outcome. */
int probe_tell(enum probe_outcome outcome, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));
/* Ends the process if the word is no number up to `most`. */
uint64_t probe_number(const char *word, uint64_t most);
