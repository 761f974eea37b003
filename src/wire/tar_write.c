#include "wire/tar_format.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const int64_t LARGEST_OCTAL = 077777777777;
static const uint8_t ZEROS[2 * TAR_BLOCK];

/* Fills all but the field's last byte, which stays NUL. */
static void set_octal(char *field, size_t size, uint64_t value)
{
    for (size_t i = size - 1; i > 0; i--, value >>= 3)
        field[i - 1] = (char)('0' + (value & 7));
}

static bool put_bytes(struct buf *pax, const char *prefix, const char *key, struct slice value)
{
    size_t rest = strlen(prefix) + strlen(key) + value.len + strlen(" =\n"), digits = 1;
    for (size_t limit = 10; rest + digits >= limit; limit *= 10)
        digits++;
    return buf_reserve(pax, rest + digits) &&
           buf_printf(pax, "%zu %s%s=", rest + digits, prefix, key) &&
           buf_append(pax, value.ptr, value.len) && buf_append(pax, "\n", 1);
}

static void put_record(struct buf *pax, const char *key, const char *value)
{
    put_bytes(pax, "", key, slice_str(value));
}

bool tar_put_xattr(struct buf *records, const char *name, struct slice value)
{
    return !strchr(name, '=') && put_bytes(records, "SCHILY.xattr.", name, value);
}

static void set_number(char field[12], int64_t value, const char *key, struct buf *pax)
{
    bool fits = value >= 0 && value <= LARGEST_OCTAL;
    set_octal(field, 12, fits ? (uint64_t)value : 0);
    if (!fits) {
        char text[24];
        snprintf(text, sizeof text, "%" PRId64, value);
        put_record(pax, key, text);
    }
}

static void set_name(char field[100], const char *name, const char *key, struct buf *pax)
{
    memcpy(field, name, strnlen(name, 100));
    if (strlen(name) <= 100)
        return;
    if (!text_is_utf8(slice_str(name)))
        put_record(pax, "hdrcharset", "BINARY");
    put_record(pax, key, name);
}

static bool put_block(struct buf *out, struct tar_header *h, uint32_t mode, uint16_t uid,
                      uint16_t gid)
{
    set_octal(h->mode, sizeof h->mode, mode & 07777);
    set_octal(h->uid, sizeof h->uid, uid);
    set_octal(h->gid, sizeof h->gid, gid);
    memcpy(h->magic, TAR_MAGIC, sizeof h->magic);
    h->version[0] = h->version[1] = '0';
    set_octal(h->checksum, sizeof h->checksum - 1, (uint64_t)tar_checksum(h));
    h->checksum[sizeof h->checksum - 1] = ' ';
    return buf_append(out, h, sizeof *h);
}

/* Makes sure first that the entry's own block will fit too. */
static bool put_pax(struct buf *out, struct slice records)
{
    struct tar_header h = {.name = "PaxHeader", .type = TAR_FLAG_PAX};
    set_octal(h.size, sizeof h.size, records.len);
    set_octal(h.mtime, sizeof h.mtime, 0);
    return buf_reserve(out, 2 * sizeof h + records.len + tar_padding(records.len)) &&
           put_block(out, &h, 0644, 0, 0) && buf_append(out, records.ptr, records.len) &&
           tar_put_padding(out, records.len);
}

bool tar_put_header(struct buf *out, const struct tar_entry *entry)
{
    static const char flags[] = {
        [TAR_FILE] = TAR_FLAG_FILE,       [TAR_DIRECTORY] = TAR_FLAG_DIRECTORY,
        [TAR_SYMLINK] = TAR_FLAG_SYMLINK, [TAR_HARDLINK] = TAR_FLAG_HARDLINK,
        [TAR_SPECIAL] = TAR_FLAG_FIFO,
    };
    const char *link = entry->link ? entry->link : "";
    if (strlen(entry->path) > TAR_MAX_PATH || strlen(link) > TAR_MAX_PATH)
        return false;
    AUTO_BUF struct buf pax = {.max = TAR_MAX_HEADER + entry->xattrs.len};
    struct tar_header h = {.type = flags[entry->type]};
    set_name(h.name, entry->path, "path", &pax);
    set_name(h.link, link, "linkpath", &pax);
    set_number(h.size, (int64_t)entry->size, "size", &pax);
    set_number(h.mtime, entry->mtime.tv_sec, "mtime", &pax);
    buf_append(&pax, entry->xattrs.ptr, entry->xattrs.len);
    return (pax.len == 0 || put_pax(out, buf_slice(&pax))) &&
           put_block(out, &h, entry->mode, entry->uid, entry->gid);
}

bool tar_put_padding(struct buf *out, uint64_t size)
{
    return buf_append(out, ZEROS, tar_padding(size));
}

bool tar_put_end(struct buf *out)
{
    return buf_append(out, ZEROS, sizeof ZEROS);
}
