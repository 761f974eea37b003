#include "wire/tar_format.h"

#include "base/mem.h"

#include <stdio.h>
#include <string.h>

#define FIELD(array) slice_of(array, sizeof(array))

/* Two's complement, big-endian, behind a marker in the top bit. */
static bool parse_base256(struct slice field, int64_t *out)
{
    int64_t value = (field.ptr[0] & 0x3f) - (field.ptr[0] & 0x40);
    for (size_t i = 1; i < field.len; i++)
        if (__builtin_mul_overflow(value, 256, &value) ||
            __builtin_add_overflow(value, field.ptr[i], &value))
            return false;
    *out = value;
    return true;
}

static bool parse_number(struct slice field, int64_t *out)
{
    if (field.ptr[0] & 0x80)
        return parse_base256(field, out);
    size_t at = 0;
    while (at < field.len && field.ptr[at] == ' ')
        at++;
    for (*out = 0; at < field.len && field.ptr[at] >= '0' && field.ptr[at] <= '7'; at++)
        *out = *out * 8 + (field.ptr[at] - '0');
    while (at < field.len && field.ptr[at] == ' ')
        at++;
    return at == field.len || field.ptr[at] == '\0';
}

static const struct tar_header *header_of(const struct tar_reader *r)
{
    return (const struct tar_header *)r->block;
}

static void fill_missing_names(const struct tar_header *h, struct tar_overrides *next)
{
    /* GNU's own format has another magic, and keeps times where ustar has the prefix. */
    bool has_prefix = memcmp(h->magic, TAR_MAGIC, sizeof h->magic) == 0 && h->prefix[0];
    if (!next->path[0])
        snprintf(next->path, sizeof next->path, "%.*s%s%.*s",
                 has_prefix ? (int)sizeof h->prefix : 0, h->prefix, has_prefix ? "/" : "",
                 (int)sizeof h->name, h->name);
    if (!next->link[0])
        snprintf(next->link, sizeof next->link, "%.*s", (int)sizeof h->link, h->link);
}

static enum tar_type type_of(char flag, const char *path)
{
    switch (flag) {
    case TAR_FLAG_OLD_FILE:
    case TAR_FLAG_FILE:
    case TAR_FLAG_CONTIGUOUS:
        return path[0] && path[strlen(path) - 1] == '/' ? TAR_DIRECTORY : TAR_FILE;
    case TAR_FLAG_DIRECTORY:
    case TAR_FLAG_GNU_LISTED_DIRECTORY:
        return TAR_DIRECTORY;
    case TAR_FLAG_SYMLINK:
        return TAR_SYMLINK;
    case TAR_FLAG_HARDLINK:
        return TAR_HARDLINK;
    default:
        return TAR_SPECIAL;
    }
}

static void skip(struct tar_reader *r, uint64_t size)
{
    r->padding = size + tar_padding(size);
    r->state = TAR_IN_PADDING;
}

static enum tar_event begin_entry(struct tar_reader *r, uint64_t size, struct err *e)
{
    const struct tar_header *h = header_of(r);
    struct tar_overrides *next = &r->next;
    fill_missing_names(h, next);
    if (next->sparse || h->type == TAR_FLAG_GNU_SPARSE) {
        err_set(e, &ERR_BAD_ARCHIVE, "the archive stores a sparse file: %s", next->path);
        return err_remedy(e, "Make it without --sparse, or with bsdtar's --no-read-sparse.");
    }
    if (h->type == TAR_FLAG_GNU_CONTINUED)
        return err_set(e, &ERR_BAD_ARCHIVE, "the archive continues a file from another volume: %s",
                       next->path);
    int64_t mode, mtime;
    if (!parse_number(FIELD(h->mode), &mode) || !parse_number(FIELD(h->mtime), &mtime))
        return err_set(e, &ERR_BAD_ARCHIVE, "the archive has a bad mode or time for %s",
                       next->path);
    if (next->has_size)
        size = next->size;
    /* These types have no content, whatever their size says. */
    if (h->type >= TAR_FLAG_HARDLINK && h->type <= TAR_FLAG_FIFO)
        size = 0;
    enum tar_type type = type_of(h->type, next->path);
    r->entry = (struct tar_entry){
        .type = type,
        .path = next->path,
        .link = next->link,
        .mode = (uint32_t)mode & 07777,
        .size = type == TAR_FILE ? size : 0,
        .mtime = next->has_mtime ? next->mtime : (struct timespec){.tv_sec = mtime},
    };
    r->announced = false;
    r->remaining = r->entry.size;
    if (r->remaining) {
        r->padding = tar_padding(size);
        r->state = TAR_IN_CONTENT;
    } else {
        skip(r, size);
    }
    return TAR_ENTRY;
}

static enum tar_event begin_extended(struct tar_reader *r, uint64_t size, struct err *e)
{
    if (size > TAR_MAX_EXTENDED) {
        err_set(e, &ERR_TOO_LARGE, "an extended header in the archive is longer than %d bytes",
                TAR_MAX_EXTENDED);
        return err_remedy(e, "Make the archive without extended attributes.");
    }
    if (header_of(r)->type == TAR_FLAG_PAX_GLOBAL || header_of(r)->type == TAR_FLAG_GNU_LABEL) {
        skip(r, size);
        return TAR_MORE;
    }
    r->extended.max = TAR_MAX_EXTENDED;
    r->announced = true;
    r->remaining = size;
    r->padding = tar_padding(size);
    r->state = TAR_IN_EXTENDED;
    return TAR_MORE;
}

static void forget_overrides(struct tar_overrides *next)
{
    next->path[0] = next->link[0] = '\0';
    next->has_size = next->has_mtime = next->sparse = false;
}

static enum tar_event read_header(struct tar_reader *r, struct slice *in, struct err *e)
{
    struct slice part;
    slice_take(in, min_u64(in->len, TAR_BLOCK - r->block_len), &part);
    memcpy(r->block + r->block_len, part.ptr, part.len);
    r->block_len = (r->block_len + part.len) % TAR_BLOCK;
    if (r->block_len)
        return TAR_MORE;
    if (!r->announced && slice_is_zeros(FIELD(r->block))) {
        r->state = TAR_AT_END;
        return TAR_MORE;
    }
    const struct tar_header *h = header_of(r);
    int64_t checksum, size;
    if (!parse_number(FIELD(h->checksum), &checksum) || checksum != tar_checksum(h))
        return err_set(e, &ERR_BAD_ARCHIVE, "the data is damaged, compressed or no tar archive");
    if (!parse_number(FIELD(h->size), &size) || size < 0)
        return err_set(e, &ERR_BAD_ARCHIVE, "the archive has a bad size for %.*s",
                       (int)sizeof h->name, h->name);
    if (!r->announced)
        forget_overrides(&r->next);
    switch (h->type) {
    case TAR_FLAG_PAX:
    case TAR_FLAG_PAX_GLOBAL:
    case TAR_FLAG_GNU_LONG_NAME:
    case TAR_FLAG_GNU_LONG_LINK:
    case TAR_FLAG_GNU_LABEL:
        return begin_extended(r, (uint64_t)size, e);
    default:
        return begin_entry(r, (uint64_t)size, e);
    }
}

static struct slice take_counted(struct slice *in, uint64_t *count)
{
    struct slice part;
    slice_take(in, min_u64(in->len, *count), &part);
    *count -= part.len;
    return part;
}

static enum tar_event read_extended(struct tar_reader *r, struct slice *in, struct err *e)
{
    struct slice part = take_counted(in, &r->remaining);
    buf_append(&r->extended, part.ptr, part.len);
    if (r->remaining)
        return TAR_MORE;
    if (tar_read_extended(header_of(r)->type, buf_slice(&r->extended), &r->next, e) < 0)
        return TAR_BAD;
    buf_consume(&r->extended, r->extended.len);
    r->state = TAR_IN_PADDING;
    return TAR_MORE;
}

static enum tar_event step(struct tar_reader *r, struct slice *in, struct slice *content,
                           struct err *e)
{
    switch (r->state) {
    case TAR_IN_HEADER:
        return read_header(r, in, e);
    case TAR_IN_EXTENDED:
        return read_extended(r, in, e);
    case TAR_IN_CONTENT:
        *content = take_counted(in, &r->remaining);
        if (r->remaining == 0)
            r->state = TAR_IN_PADDING;
        return TAR_CONTENT;
    case TAR_IN_PADDING:
        take_counted(in, &r->padding);
        if (r->padding == 0)
            r->state = TAR_IN_HEADER;
        return TAR_MORE;
    case TAR_AT_END:
        break;
    }
    /* Ignoring the rest would silently lose the second of two joined archives. */
    struct slice rest;
    slice_take(in, in->len, &rest);
    return slice_is_zeros(rest) ? TAR_MORE
                                : err_set(e, &ERR_BAD_ARCHIVE, "data follows the archive's end");
}

enum tar_event tar_read(struct tar_reader *r, struct slice *in, struct slice *content,
                        struct err *e)
{
    enum tar_event event = TAR_MORE;
    while (event == TAR_MORE && in->len)
        event = step(r, in, content, e);
    return event;
}

int tar_read_finish(const struct tar_reader *r, struct err *e)
{
    if (r->state == TAR_AT_END)
        return 0;
    if (r->state == TAR_IN_CONTENT)
        return err_set(e, &ERR_BAD_ARCHIVE, "the archive stops in the middle of %s", r->entry.path);
    return err_set(e, &ERR_BAD_ARCHIVE, "the archive stops before its end marker");
}

void tar_reader_free(struct tar_reader *r)
{
    buf_free(&r->extended);
}
