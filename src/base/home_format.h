/* home_format.h: the format of all that is in HUTCH_HOME. It is the database's `user_version`, so
 * any change that an older release would misread needs a migration, if only an empty one. */
#pragma once

#include "base/home.h"

enum { HOME_FORMAT = 5 };

int home_format_check(int format, struct err *e);
/* The same for the format in the database's header. It writes nothing, so it comes before anything
 * that does. A file that cannot be read passes, for the daemon to report. */
int home_format_check_stored(const struct home *home, struct err *e);
