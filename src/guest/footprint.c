#include "guest/footprint.h"

#include "base/checksum.h"
#include "base/fd.h"
#include "base/mem.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COMPARED_BYTES = 64 * 1024, TICK_US = 12000 };

static bool has_outgrown_usual;

void file_report_add(struct file_report *report, unsigned change, const char *path)
{
    AUTO_BUF struct buf file = {.max = GUEST_REPORT_BYTES};
    msg_put_u64(&file, GF_CHANGE, change);
    msg_put_str(&file, GF_NAME, path);
    if (report->count == GUEST_REPORT_FILES || report->fields.len + file.len > GUEST_REPORT_BYTES) {
        report->omitted++;
        return;
    }
    report->count++;
    report->fields.max = SIZE_MAX / 2;
    msg_put(&report->fields, GF_FILE, buf_slice(&file));
}

static void take_listing(const struct footprint *f, struct listing *l)
{
    for (struct slice rest = buf_slice(&f->roots), root; msg_next(&rest, GF_RECORD_CHANGES, &root);)
        listing_add(l, root, f->is_usual ? GUEST_USUAL_LISTING : GUEST_MAX_LISTING);
    listing_finish(l);
    has_outgrown_usual = has_outgrown_usual || (f->is_usual && l->is_full);
}

static uint64_t content_of(const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    AUTO_BUF struct buf start = {.max = COMPARED_BYTES};
    struct stat st;
    uint64_t sum = 0;
    if (fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) &&
        fd_read_into(fd, &start, COMPARED_BYTES) > 0)
        memcpy(&sum, checksum_of(buf_slice(&start)).bytes, sizeof sum);
    return sum;
}

/* Where reads are recorded, ours would pass for a command's, so the tick is waited out instead. */
static void note_fresh_files(struct listing *l, bool may_read)
{
    bool must_wait = false;
    for (size_t i = 0; i < l->count; i++) {
        struct listed *item = &l->items[i];
        must_wait = must_wait || (item->is_fresh && !may_read);
        item->is_fresh = item->is_fresh && may_read;
        if (item->is_fresh)
            item->content = content_of(item->path);
    }
    if (must_wait)
        usleep(TICK_US);
}

void footprint_begin(struct footprint *f, struct slice request)
{
    f->roots.max = request.len + 64;
    f->is_usual = msg_has(request, GF_RECORD_USUAL) && !has_outgrown_usual;
    if (f->is_usual) {
        msg_put_str(&f->roots, GF_RECORD_CHANGES, ".");
        msg_put_str(&f->roots, GF_RECORD_CHANGES, "/out");
    }
    for (struct slice rest = request, root; msg_next(&rest, GF_RECORD_CHANGES, &root);)
        msg_put(&f->roots, GF_RECORD_CHANGES, root);
    take_listing(f, &f->before);
    bool wants_reads = msg_has(request, GF_RECORD_READS);
    note_fresh_files(&f->before, !wants_reads);
    if (wants_reads)
        reads_listen(f, request);
}

static bool has_changed(const struct listed *before, const struct listed *after)
{
    return before->mode != after->mode || before->stamp != after->stamp ||
           (before->is_fresh && before->content != content_of(after->path));
}

/* That a path is missing from a listing means something only if the listing is whole. */
static void compare(const struct listing *before, const struct listing *after,
                    struct file_report *report)
{
    report->incomplete = before->incomplete || after->incomplete;
    for (size_t i = 0, j = 0; i < before->count || j < after->count;) {
        int order = i == before->count  ? 1
                    : j == after->count ? -1
                                        : strcmp(before->items[i].path, after->items[j].path);
        if (order < 0 && !after->incomplete)
            file_report_add(report, GUEST_REMOVED, before->items[i].path);
        else if (order > 0 && !before->incomplete)
            file_report_add(report, GUEST_CREATED, after->items[j].path);
        else if (order == 0 && has_changed(&before->items[i], &after->items[j]))
            file_report_add(report, GUEST_MODIFIED, after->items[j].path);
        i += order <= 0;
        j += order >= 0;
    }
}

void footprint_end(struct footprint *f)
{
    reads_stop(f);
    struct listing after = {0};
    take_listing(f, &after);
    compare(&f->before, &after, &f->changes);
    listing_free(&after);
    listing_free(&f->before);
    buf_free(&f->roots);
}

static void put_report(struct buf *exit, uint8_t tag, const struct file_report *report)
{
    if (!report->count && !report->omitted && !report->incomplete)
        return;
    AUTO_BUF struct buf m = {.max = report->fields.len + 64};
    buf_append(&m, report->fields.data, report->fields.len);
    msg_put_u64(&m, GF_MORE, report->omitted);
    msg_put_u64(&m, GF_INCOMPLETE, report->incomplete);
    msg_put(exit, tag, buf_slice(&m));
}

void footprint_describe(const struct footprint *f, struct buf *exit)
{
    put_report(exit, GF_CHANGED_FILES, &f->changes);
    put_report(exit, GF_READ_FILES, &f->reads);
}

void footprint_free(struct footprint *f)
{
    reads_stop(f);
    listing_free(&f->before);
    buf_free(&f->roots);
    buf_free(&f->changes.fields);
    buf_free(&f->reads.fields);
}
