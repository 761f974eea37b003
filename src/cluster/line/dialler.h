/* dialler.h: one connection to a pod after another, until its key is proved. */
#pragma once

#include "duct/tls.h"
#include "wire/endpoint.h"

#include <netinet/in.h>

struct dialler {
    union endpoint pod;
    struct tls_key key;
    struct task *owner;
    struct task timer;
    int fd; /* while `connected` is watched */
    struct watch connected;
    struct tls *attempt;
    int64_t due; /* when to dial, or to give the attempt up */
    unsigned failures;
    struct address_text own_address;
};

int dialler_init(struct dialler *d, const char *address, const struct tls_key *key,
                 struct task *owner, struct err *e);
/* A step, while a connection is wanted. Returns one, or NULL; and notes each failure in *trouble.
 */
struct tls *dialler_step(struct dialler *d, struct err *trouble);
/* The last connection has broken. The pause before the next grows, unless it had lasted. */
void dialler_retry(struct dialler *d, bool had_lasted);
/* May be repeated. */
void dialler_drop(struct dialler *d);
