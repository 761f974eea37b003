/* remote.h: the daemon that HUTCH_URL and HUTCH_API_KEY name, in place of the caller's own. */
#pragma once

#include "base/err.h"
#include "wire/host.h"

#include <stdbool.h>

bool remote_is_chosen(void);
/* Reads and checks the variables. It must precede the rest, and any thread. */
int remote_prepare(struct err *e);
/* A stream to it, which is in plain text here whether or not TLS carries it. */
int remote_connect(struct err *e);
/* Whole lines for each request's head. */
const char *remote_headers(void);

/* Tells this daemon and key from others, and gives nothing away. */
const char *remote_mark(void);

/* In tls.c. Verifies the server, and takes fd. A thread then serves the returned descriptor. */
int tls_prepare_client(struct err *e);
int tls_wrap(int fd, const struct host_name *host, struct err *e);
