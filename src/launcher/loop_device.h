/* loop_device.h: mounting a file system that lives in a file. */
#pragma once

#include "base/err.h"

/* A detached mount. The loop device frees itself when the last mount of it has gone. With
 * `may_be_in_use`, a device that already serves this file is shared, as a second would corrupt it.
 */
int loop_device_mount(const char *path, const char *type, const char *options, bool may_be_in_use,
                      struct err *e);
