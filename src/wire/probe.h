/* probe.h: the guest as the hands of `hutch selftest`. The same file runs in a box, which may have
 * no other program, and on the host as a control. It has only the rights of any command.
 *
 *   open PATH, write PATH, setuid PATH, link TARGET PATH    the last three make missing parents
 *   variable NAME, descriptors, process NAME, kernel        what it can see
 *   call NAME                       a system call, with arguments that make it do nothing
 *   unix PATH|@NAME [TEXT]          connects and, with TEXT, sends it and prints the answer
 *   tcp HOST PORT TEXT [N MORE]     the same; N bytes of padding and MORE follow TEXT
 *   udp HOST PORT TEXT, lookup NAME a name is asked of the box's own resolver; '!' stands for NUL
 *   serve NAME PORT                 leaves a process of that name listening on loopback
 *   memory BYTES MS, disk PATH BYTES MS, processes N        takes so much, and keeps it so long
 *   spin MS, wait MS, say TEXT
 *
 * It prints what happened on stdout, and exits with a probe_outcome. */
#pragma once

#include "wire/guest.h"

#define PROBE_PROGRAM GUEST_RUNTIME_DIR "/guest"
#define PROBE_OPTION "--probe"

/* Any other status, such as a crash's, counts as PROBE_BROKEN: it proves nothing. */
enum probe_outcome { PROBE_REACHED = 0, PROBE_BROKEN = 1, PROBE_REFUSED = 3 };
