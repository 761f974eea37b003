/* hutch-gate: the door of every box. The launcher starts it, as wire/gate.h says. */
#include "base/buf.h"
#include "base/log.h"
#include "base/mem.h"
#include "gate/confine.h"
#include "gate/http/tls.h"
#include "gate/http/trust.h"
#include "gate/link.h"
#include "wire/gate.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    uint64_t id;
    if (argc != 2 || !slice_to_u64(slice_str(argv[1]), &id) || id >= UINT32_MAX) {
        fputs("hutch starts this program itself.\n", stderr);
        return 125;
    }
    signal(SIGPIPE, SIG_IGN);
    /* Buffers come and go all the time, and mapping each afresh would cost more than copying. */
    mallopt(M_MMAP_THRESHOLD, (int)MIB(4));
    mallopt(M_TRIM_THRESHOLD, (int)MIB(8));
    /* What needs calls or files that the gate is about to lose. The rest of TLS waits for keys. */
    loop_base();
    trust_prepare();
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
    struct err e;
    const char *confinement = confine((uid_t)id, TLS_TRUST_PATHS, &e);
    if (!confinement) {
        log_failure(&e);
        return 125;
    }
    link_open(GATE_LINK_FD, confinement);
    loop_run();
    return 0;
}
