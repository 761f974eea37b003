/* furnish.h: the work of the pod's two init containers. */
#pragma once

#include "base/err.h"
#include "wire/pod.h"

#define FURNISH_SECRET POD_KEY_DIR "/secret"
/* For old releases of gVisor: see guest/steward/gvisor_mend.c. */
#define FURNISH_MEND_LIBRARY GUEST_RUNTIME_DIR "/mend.so"

/* In runtime.c: POD_DELIVER_OPTION. */
int furnish_runtime(struct err *e);
/* In prepare.c: POD_PREPARE_OPTION. */
int furnish_places(struct err *e);
/* Makes a new file with the contents of a descriptor. Sets errno. */
int furnish_copy(int from_fd, int dir_fd, const char *name, unsigned mode);
