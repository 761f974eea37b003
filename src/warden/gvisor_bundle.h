/* gvisor_bundle.h: the description from which runsc starts or restores the sandbox. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

/* Writes config.json in this directory. With `one_id`, the jail has no id but GUEST_UID. */
int gvisor_bundle_write(const char *directory, struct slice live, bool one_id, struct err *e);
