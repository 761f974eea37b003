/* credentials.h: where the API server is, and how each side proves itself to the other. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum { CREDENTIALS_MAX_FILE = 1024 * 1024 };

/* Given in place, or in a file that is read again and again, since it may be rotated. */
struct credential {
    char *path;
    struct buf bytes;
};

struct credentials {
    char *server; /* https://HOST[:PORT][/PATH], with no slash at its end */
    struct credential authority, token, certificate, key;
    int64_t read_at;
};

/* Of the pod that this program runs in. `host` and `port` are the API's Service. */
int credentials_in_cluster(struct credentials *out, const char *host, const char *port,
                           struct err *e);
/* In kubeconfig.c. `path` is where `text` came from. Without `context`, the current one. */
int credentials_from_kubeconfig(struct credentials *out, const char *path, struct slice text,
                                const char *context, struct err *e);
/* Reads every file. After a failure, what was read before stays in use. */
int credentials_read(struct credentials *c, struct err *e);
void credentials_free(struct credentials *c);
