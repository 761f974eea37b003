/* The JKS format: a magic number, a version, a count, the entries, and a SHA-1 that is keyed with
 * the store's password. Every Java reads it, and keytool would take a second to write it. */
#include "daemon/furnish/anchors.h"

#include "base/clock.h"
#include "base/mem.h"

#include <openssl/sha.h>

static const uint64_t MAGIC_AND_VERSION = 0xfeedfeed00000002;
static const char USUAL_PASSWORD[] = "changeit";
static const char DIGEST_SALT[] = "Mighty Aphrodite";

enum { TAG_TRUSTED_CERTIFICATE = 2 };

static void put_sized(struct buf *out, size_t width, struct slice bytes)
{
    buf_append_uint(out, width, bytes.len);
    buf_append(out, bytes.ptr, bytes.len);
}

static void put_entries(struct buf *out, const char *prefix, const struct anchors *list)
{
    for (size_t i = 0; i < list->count; i++) {
        AUTO_FREE char *alias = mem_format("%s:%zu", prefix, i);
        buf_append_uint(out, 4, TAG_TRUSTED_CERTIFICATE);
        put_sized(out, 2, slice_str(alias));
        buf_append_uint(out, 8, (uint64_t)clock_wall_ms());
        put_sized(out, 2, slice_str("X.509"));
        put_sized(out, 4, list->der[i]);
    }
}

static void put_digest(struct buf *out)
{
    AUTO_BUF struct buf keyed = {.max = out->len + KIB(1)};
    for (const char *c = USUAL_PASSWORD; *c; c++)
        buf_append_uint(&keyed, 2, (uint8_t)*c);
    buf_printf(&keyed, "%s", DIGEST_SALT);
    buf_append(&keyed, out->data, out->len);
    uint8_t digest[SHA_DIGEST_LENGTH];
    buf_append(out, SHA1(keyed.data, keyed.len, digest), sizeof digest);
}

void anchors_write_java(struct buf *out, struct slice existing, const struct anchors *system,
                        const struct anchors *own)
{
    uint64_t start, count;
    bool extends = slice_take_uint(&existing, 8, &start) && start == MAGIC_AND_VERSION &&
                   slice_take_uint(&existing, 4, &count) && existing.len >= SHA_DIGEST_LENGTH;
    buf_append_uint(out, 8, MAGIC_AND_VERSION);
    buf_append_uint(out, 4, (extends ? count : system->count) + own->count);
    if (extends)
        buf_append(out, existing.ptr, existing.len - SHA_DIGEST_LENGTH);
    else
        put_entries(out, "system", system);
    put_entries(out, "hutch", own);
    put_digest(out);
}
