/* tether.h: the guest's end of one supervisor. One idle supervisor is kept for the next command,
 * which then costs a vfork and an exec and no more. */
#pragma once

#include "base/err.h"
#include "guest/parcel.h"
#include "guest/supervisor.h"

struct tether;

/* report is NULL when the supervisor has died. After that, or REPORT_EMPTY, the tether is gone. */
typedef void tether_listener(void *owner, const struct report *report);

/* Hands the launch, which stays with the caller, to a supervisor. */
struct tether *tether_launch(const struct parcel *launch, tether_listener *listen, void *owner,
                             struct err *e);
/* Delivers the reports that have arrived, without waiting for the loop. */
void tether_poll(struct tether *t);
/* 0 once the supervisor has been reaped. */
pid_t tether_pid(const struct tether *t);
void tether_make_spare(void);
void tether_dismiss_spare(void);
