/* server.h: HTTP/1.1 connections on the daemon's Unix socket, and those that the gate passes on. */
#pragma once

#include "daemon/api/exchange.h"

#include <sys/types.h>

struct server_settings {
    int listen_fd;
    uid_t owner; /* the only user who is served */
    const char *principal;
    const struct route *const *routes;
    const struct route *const *routes_for_boxes; /* all that a box can reach */
};

void server_start(const struct server_settings *settings);
/* Whether a request is being served. The bell is rung when that changes. */
bool server_is_busy(void);
extern struct bell server_activity;
