/* trust.h: the certificates that an upstream's chain may end at. */
#pragma once

#include <openssl/x509.h>

/* Finds out where this distribution keeps its certificates. Before the gate is confined. */
void trust_prepare(void);
/* The system's and those in extra_pem, which may be empty. Borrowed until the next call; NULL on
 * failure. */
X509_STORE *trust_store(const char *extra_pem);
