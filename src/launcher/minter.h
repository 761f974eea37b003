/* minter.h: the process that stands for one host command. It alone holds the command, the caller's
 * environment and the values that are still to be revoked, and only in memory. Like a keeper, it
 * outlives daemon and launcher. wire/launcher.h has the requests. */
#pragma once

#include "launcher/host.h"

/* Reads the command from client_fd and answers there. listen_fd is HOME_MINTERS/handle. */
__attribute__((noreturn)) void minter_run(const struct host *host, const char *handle,
                                          int listen_fd, int client_fd);
