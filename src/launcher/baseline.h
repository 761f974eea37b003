/* baseline.h: LAUNCHER_BASELINE. The daemon gets only contents that it passed to a box before, and
 * never the record that names the project's directory. */
#pragma once

#include "base/buf.h"
#include "base/home.h"

int baseline_send_file(const struct home *home, struct slice request, int link_fd, struct err *e);
