/* kvm.h: whether this host's KVM is the real thing. A /dev/kvm that opens proves nothing: one that
 * is backed by software runs a kernel thousands of times too slowly. */
#pragma once

#include "base/err.h"

#define KVM_DEVICE "/dev/kvm"

/* Takes about a millisecond where KVM works. An error says why not, and what can be done. */
int kvm_check(struct err *e);
