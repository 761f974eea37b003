/* anchors.h: lists of certificates to trust, and the formats that tools keep them in. Private to
 * this folder. A list holds DER, since parsing a system's whole bundle takes a tenth of a second.
 */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <openssl/x509.h>

enum { ANCHORS_MAX = 1024, ANCHORS_MAX_BYTES = 4 * 1024 * 1024 };

/* Start one zeroed. */
struct anchors {
    size_t count;
    struct slice *der;
};

#define AUTO_ANCHORS __attribute__((cleanup(anchors_free)))

/* Adds the certificates of PEM text that neither `list` nor `known` has. Whatever else the text
 * holds, such as a private key, is passed over. False if it is broken, or has too many. */
bool anchors_read(struct anchors *list, struct slice pem, const struct anchors *known);
/* For the caller to free; NULL unless the bytes are one certificate and nothing more. */
X509 *anchor_parse(struct slice der);
void anchor_write_pem(struct buf *out, struct slice der);
void anchors_free(struct anchors *list);

/* Java's cacerts: the entries of `existing` if that is a JKS file, or else `system`; then `own`. */
void anchors_write_java(struct buf *out, struct slice existing, const struct anchors *system,
                        const struct anchors *own);
/* NSS's cert9.db. */
int anchors_write_nss(struct buf *out, const struct anchors *own, struct err *e);
