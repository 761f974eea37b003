/* dashboard.h: the page of web/, and its logins. The page itself is a client of the native API. */
#pragma once

#include "daemon/api/exchange.h"

#define DASHBOARD_PATH "/dashboard/"

/* 0 if the token is no login's. Otherwise 1, and the owner is the caller; or -1 if the route is
 * none that the page has a use for. */
int dashboard_admit(struct exchange *x, struct slice token, struct err *e);

/* Between the files here. */
handler dashboard_serve_file, dashboard_log_in, dashboard_log_out;
/* Who has the other end of a connection from this machine; LOGIN_ANY_USER if that is not known. */
uid_t dashboard_find_visitor(int fd);
