#include "image/members.h"

#include <archive.h>
#include <string.h>

static la_ssize_t feed(struct archive *a, void *context, const void **bytes)
{
    (void)a;
    struct members *m = context;
    struct slice next;
    if (m->failure.kind || inflow_read(m->in, &next, &m->failure) < 0)
        return -1;
    *bytes = next.ptr;
    return (la_ssize_t)next.len;
}

static int failed(const struct members *m, struct err *e)
{
    const char *why = archive_error_string(m->archive);
    if (!m->failure.kind)
        return err_set(e, &ERR_BAD_IMAGE, "it is no tar archive, or is damaged or cut short (%s)",
                       why ? why : "a header is incomplete");
    *e = m->failure;
    return -1;
}

int members_open(struct members *m, struct inflow *in, struct err *e)
{
    *m = (struct members){.archive = archive_read_new(), .in = in};
    archive_read_support_format_tar(m->archive);
    archive_read_support_format_empty(m->archive);
    return archive_read_open(m->archive, m, NULL, feed, NULL) == ARCHIVE_OK ? 0 : failed(m, e);
}

/* In the C locale, a name beyond ASCII "can't be converted" and is left as the bytes that it was,
 * which is what we want. Access lists are not used. */
static bool is_harmless(const char *warning)
{
    return warning && (strstr(warning, "converted") || strstr(warning, ".acl."));
}

int members_next(struct members *m, struct err *e)
{
    int status = archive_read_next_header(m->archive, &m->entry);
    if (status == ARCHIVE_EOF && !m->failure.kind)
        return 0;
    if (status != ARCHIVE_OK &&
        (status != ARCHIVE_WARN || !is_harmless(archive_error_string(m->archive))))
        return failed(m, e);
    m->name = archive_entry_pathname(m->entry);
    if (!m->name || archive_entry_size(m->entry) < 0)
        return err_set(e, &ERR_BAD_IMAGE, "a member has no name, or no valid size");
    return 1;
}

int members_read(struct members *m, struct slice *bytes, uint64_t *offset, struct err *e)
{
    const void *block;
    size_t len;
    la_int64_t at;
    int status = archive_read_data_block(m->archive, &block, &len, &at);
    if (status != ARCHIVE_OK)
        return status == ARCHIVE_EOF ? 0 : failed(m, e);
    uint64_t size = (uint64_t)archive_entry_size(m->entry);
    if (at < 0 || len > size || (uint64_t)at > size - len)
        return err_set(e, &ERR_BAD_IMAGE, "%s has content beyond its own size", m->name);
    *bytes = slice_of(block, len);
    *offset = (uint64_t)at;
    return 1;
}

uint64_t members_content_offset(const struct members *m)
{
    return (uint64_t)archive_filter_bytes(m->archive, 0);
}

uint64_t members_header_offset(const struct members *m)
{
    return (uint64_t)archive_read_header_position(m->archive);
}

void members_close(struct members *m)
{
    archive_read_free(m->archive);
    m->archive = NULL;
}
