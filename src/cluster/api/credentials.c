#include "cluster/api/credentials.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

int credentials_in_cluster(struct credentials *out, const char *host, const char *port,
                           struct err *e)
{
    if (!host || !*host || !port || !*port) {
        err_set(e, &ERR_UNSUPPORTED, "the daemon does not run in a pod, and has no kubeconfig");
        return err_remedy(e, "Set kubernetes.kubeconfig in the manifest.");
    }
    *out = (struct credentials){
        .server = strchr(host, ':') ? mem_format("https://[%s]:%s", host, port)
                                    : mem_format("https://%s:%s", host, port),
        .authority.path = mem_strdup(SERVICE_ACCOUNT "/ca.crt"),
        .token.path = mem_strdup(SERVICE_ACCOUNT "/token"),
    };
    if (credentials_read(out, e) < 0)
        return err_remedy(e, "Mount a service account's token in the daemon's pod, or set "
                             "kubernetes.kubeconfig in the manifest.");
    return 0;
}

static int read_one(struct credential *credential, struct err *e)
{
    AUTO_BUF struct buf fresh = {.max = CREDENTIALS_MAX_FILE};
    if (!credential->path)
        return 0;
    if (file_read(AT_FDCWD, credential->path, &fresh) < 0) {
        err_set(e, &ERR_UNSUPPORTED, "cannot read %s: %m", credential->path);
        return err_remedy(e, "Let the daemon's user read it.");
    }
    /* A file that is rewritten in place is empty for a moment. */
    if (fresh.len) {
        struct buf old = credential->bytes;
        credential->bytes = fresh;
        fresh = old;
    }
    return 0;
}

int credentials_read(struct credentials *c, struct err *e)
{
    c->read_at = clock_steady_ms();
    return read_one(&c->token, e) | read_one(&c->authority, e) | read_one(&c->certificate, e) |
           read_one(&c->key, e);
}

void credentials_free(struct credentials *c)
{
    struct credential *all[] = {&c->authority, &c->token, &c->certificate, &c->key};
    for (size_t i = 0; i < ARRAY_LEN(all); i++) {
        free(all[i]->path);
        buf_free(&all[i]->bytes);
    }
    free(c->server);
    *c = (struct credentials){0};
}
