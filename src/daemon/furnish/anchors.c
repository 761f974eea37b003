#include "daemon/furnish/anchors.h"

#include "base/mem.h"
#include "base/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

enum { PEM_LINE_BYTES = 48 };

static bool has(const struct anchors *list, struct slice der)
{
    for (size_t i = 0; list && i < list->count; i++)
        if (slice_same(list->der[i], der))
            return true;
    return false;
}

bool anchors_read(struct anchors *list, struct slice pem, const struct anchors *known)
{
    BIO *bio = BIO_new_mem_buf(pem.len ? pem.ptr : (const uint8_t *)"", (int)pem.len);
    char *label, *headers;
    uint8_t *data;
    long len;
    ERR_clear_error();
    while (bio && list->count <= ANCHORS_MAX && PEM_read_bio(bio, &label, &headers, &data, &len)) {
        struct slice der = slice_of(data, (size_t)len);
        if (strcmp(label, PEM_STRING_X509) == 0 && !has(list, der) && !has(known, der)) {
            list->der = mem_resize(list->der, list->count + 1, sizeof *list->der);
            list->der[list->count++] = der;
        } else {
            OPENSSL_clear_free(data, der.len);
        }
        OPENSSL_free(label);
        OPENSSL_free(headers);
    }
    bool reached_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    BIO_free(bio);
    return reached_end;
}

X509 *anchor_parse(struct slice der)
{
    const uint8_t *end = der.ptr;
    X509 *certificate = d2i_X509(NULL, &end, (long)der.len);
    if (certificate && end == der.ptr + der.len)
        return certificate;
    X509_free(certificate);
    ERR_clear_error();
    return NULL;
}

void anchor_write_pem(struct buf *out, struct slice der)
{
    buf_printf(out, "-----BEGIN CERTIFICATE-----\n");
    for (struct slice line; der.len && slice_take(&der, min_u64(der.len, PEM_LINE_BYTES), &line);) {
        text_base64_encode(out, line);
        buf_printf(out, "\n");
    }
    buf_printf(out, "-----END CERTIFICATE-----\n");
}

void anchors_free(struct anchors *list)
{
    for (size_t i = 0; i < list->count; i++)
        OPENSSL_free((void *)list->der[i].ptr);
    free(list->der);
    *list = (struct anchors){0};
}
