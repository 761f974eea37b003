#include "image/digest.h"

#include "base/text.h"
#include "wire/image_name.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool digest_parse_hex(struct slice hex, struct digest *out)
{
    struct digest d;
    if (!slice_to_str(hex, d.hex, sizeof d.hex) ||
        strspn(d.hex, "0123456789abcdef") != sizeof d.hex - 1)
        return false;
    *out = d;
    return true;
}

bool digest_parse(const char *text, struct digest *out)
{
    return text && text_starts_with(text, IMAGE_DIGEST_PREFIX) &&
           digest_parse_hex(slice_str(text + strlen(IMAGE_DIGEST_PREFIX)), out);
}

struct digest_text digest_text(const struct digest *d)
{
    struct digest_text out;
    snprintf(out.text, sizeof out.text, IMAGE_DIGEST_PREFIX "%s", d->hex);
    return out;
}

bool digest_matches(const struct digest *a, const struct digest *b)
{
    return strcmp(a->hex, b->hex) == 0;
}

struct digest digest_bytes(struct slice bytes)
{
    struct hasher h = {0};
    hasher_add(&h, bytes);
    return hasher_finish(&h);
}

/* These calls fail only for want of memory. */
void hasher_add(struct hasher *h, struct slice bytes)
{
    if (!h->state && (!(h->state = EVP_MD_CTX_new()) || !EVP_DigestInit(h->state, EVP_sha256())))
        abort();
    if (!EVP_DigestUpdate(h->state, bytes.ptr, bytes.len))
        abort();
}

struct digest hasher_finish(struct hasher *h)
{
    uint8_t raw[SHA256_DIGEST_LENGTH];
    hasher_add(h, slice_str(""));
    if (!EVP_DigestFinal_ex(h->state, raw, NULL))
        abort();
    hasher_free(h);
    struct digest d;
    for (size_t i = 0; i < sizeof raw; i++)
        snprintf(d.hex + 2 * i, 3, "%02x", raw[i]);
    return d;
}

struct digest hasher_peek(struct hasher *h)
{
    hasher_add(h, slice_str(""));
    struct hasher copy = {EVP_MD_CTX_new()};
    if (!copy.state || !EVP_MD_CTX_copy_ex(copy.state, h->state))
        abort();
    return hasher_finish(&copy);
}

void hasher_free(struct hasher *h)
{
    EVP_MD_CTX_free(h->state);
    h->state = NULL;
}
