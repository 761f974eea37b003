#include "cli/project/report.h"

#include "base/mem.h"
#include "tree/project/archive.h"
#include "tree/unpack.h"
#include "wire/msg.h"

#include <limits.h>
#include <string.h>

enum { COST_OF_ENTRY = 64 };

static int refuse(struct err *e, const char *what, const char *path)
{
    err_set(e, &ERR_BAD_ARCHIVE, "the box's changes are refused: they have %s: %.200s", what, path);
    return err_remedy(e, "The box has been tampered with. Discard it with `hutch rm --force`.");
}

static int add_entry(struct report *r, struct manifest_entry entry, struct err *e)
{
    r->cost += COST_OF_ENTRY + strlen(entry.path);
    if (r->cost > MANIFEST_MAX_SIZE) {
        err_set(e, &ERR_TOO_LARGE, "the box has changed too many files");
        return err_remedy(e, "Name its build trees in the box's .gitignore.");
    }
    manifest_add(&r->files, entry);
    return 0;
}

void report_begin(struct report *r, int dir_fd)
{
    r->unpack = unpack_new(dir_fd);
    r->summary.max = MANIFEST_MAX_SIZE;
}

static const char *beneath(const char *path, const char *directory)
{
    struct slice rest = slice_str(path);
    return slice_skip(&rest, directory) ? (const char *)rest.ptr : NULL;
}

/* The unpacker sees only headers of our own writing. */
static int pass_on(struct report *r, const struct tar_entry *given, struct err *e)
{
    const struct tar_entry entry = {.type = given->type,
                                    .path = given->path,
                                    .link = given->type == TAR_SYMLINK ? given->link : NULL,
                                    .mode = given->mode & S_IXUSR ? 0755 : 0644,
                                    .size = given->size,
                                    .mtime.tv_sec = time(NULL)};
    AUTO_BUF struct buf header = {.max = TAR_MAX_HEADER};
    if (!tar_put_header(&header, &entry))
        return refuse(e, "a name that is too long", given->path);
    return unpack_write(r->unpack, buf_slice(&header), e);
}

static int begin_file(struct report *r, const char *path, struct err *e)
{
    const struct tar_entry *given = &r->reader.entry;
    if (!project_path_is_clean(path))
        return refuse(e, "a path that leaves the project or enters a .git", path);
    struct manifest_entry entry = {
        .path = (char *)path, .kind = entry_kind_of(S_IFREG | given->mode), .size = given->size};
    r->member = REPORT_FILE;
    r->digester = digester_new();
    if (given->type == TAR_SYMLINK) {
        entry.kind = ENTRY_LINK;
        entry.size = strlen(given->link);
        digester_add(&r->digester, slice_str(given->link));
    }
    return add_entry(r, entry, e) < 0 ? -1 : pass_on(r, given, e);
}

static int begin_member(struct report *r, struct err *e)
{
    const struct tar_entry *given = &r->reader.entry;
    const char *file = beneath(given->path, CHANGES_FILES);
    const char *object = beneath(given->path, CHANGES_OBJECTS);
    r->unread = given->size;
    r->member = REPORT_SKIPS;
    if (file && (given->type == TAR_FILE || given->type == TAR_SYMLINK))
        return begin_file(r, file, e);
    if (given->type != TAR_FILE)
        return refuse(e, "what is neither a file nor a link", given->path);
    if (object && git_is_object_file(object)) {
        r->member = REPORT_OBJECT;
        return pass_on(r, given, e);
    }
    if (strcmp(given->path, CHANGES_SUMMARY) == 0 && !r->has_summary) {
        r->member = REPORT_SUMMARY;
        r->has_summary = true;
        return 0;
    }
    return strcmp(given->path, CHANGES_BUSY) == 0 ? 0 : refuse(e, "an unknown member", given->path);
}

static int take_content(struct report *r, struct slice content, struct err *e)
{
    r->unread -= content.len;
    if (r->member == REPORT_SUMMARY && !buf_append(&r->summary, content.ptr, content.len))
        return refuse(e, "too large a member", CHANGES_SUMMARY);
    if (r->member == REPORT_FILE)
        digester_add(&r->digester, content);
    bool is_kept = r->member == REPORT_FILE || r->member == REPORT_OBJECT;
    return is_kept ? unpack_write(r->unpack, content, e) : 0;
}

static int end_member(struct report *r, struct err *e)
{
    if (r->member == REPORT_FILE)
        r->files.entries[r->files.count - 1].digest = digester_finish(&r->digester);
    AUTO_BUF struct buf padding = {.max = TAR_BLOCK};
    if (r->member == REPORT_FILE || r->member == REPORT_OBJECT)
        tar_put_padding(&padding, r->reader.entry.size);
    return padding.len ? unpack_write(r->unpack, buf_slice(&padding), e) : 0;
}

int report_write(struct report *r, struct slice bytes, struct err *e)
{
    for (;;) {
        struct slice content;
        enum tar_event event = tar_read(&r->reader, &bytes, &content, e);
        if (event == TAR_MORE || event == TAR_BAD)
            return event == TAR_BAD ? -1 : 0;
        if ((event == TAR_ENTRY ? begin_member(r, e) : take_content(r, content, e)) < 0 ||
            (r->unread == 0 && end_member(r, e) < 0))
            return -1;
    }
}

static int add_listed(struct report *r, enum summary_field field, enum entry_kind kind,
                      struct err *e)
{
    for (struct slice rest = buf_slice(&r->summary), value; msg_next(&rest, field, &value);) {
        char path[PATH_MAX + NAME_MAX] = "";
        slice_to_str(value, path, sizeof path);
        /* An unreadable path is only ever shown, and its length may be what made it so. */
        if (kind == ENTRY_ABSENT && !project_path_is_clean(path))
            return refuse(e, "a path that leaves the project or enters a .git", path);
        if (add_entry(r, (struct manifest_entry){.path = path, .kind = kind}, e) < 0)
            return -1;
    }
    return 0;
}

int report_finish(struct report *r, struct err *e)
{
    AUTO_BUF struct buf end = {.max = TAR_MAX_HEADER};
    tar_put_end(&end);
    if (tar_read_finish(&r->reader, e) < 0 || unpack_write(r->unpack, buf_slice(&end), e) < 0 ||
        unpack_finish(r->unpack, e) < 0)
        return -1;
    struct slice summary = buf_slice(&r->summary);
    struct git_id digest = git_id_parse(msg_get(summary, SUMMARY_DIGEST));
    if (!msg_is_valid(summary) || !digest.hex[0])
        return refuse(e, "a member that is missing or damaged", CHANGES_SUMMARY);
    memcpy(r->digest, digest.hex, sizeof r->digest);
    r->tip = git_id_parse(msg_get(summary, SUMMARY_TIP));
    r->lost_head = msg_has(summary, SUMMARY_NO_HEAD);
    if (add_listed(r, SUMMARY_REMOVED, ENTRY_ABSENT, e) < 0 ||
        add_listed(r, SUMMARY_UNREADABLE, ENTRY_WITHHELD, e) < 0)
        return -1;
    manifest_sort(&r->files);
    size_t kept = 0;
    for (size_t i = 1; i < r->files.count; i++) {
        const struct manifest_entry *a = &r->files.entries[i - 1], *b = a + 1;
        if (strcmp(a->path, b->path) == 0 && (entry_has_content(a) || entry_has_content(b)))
            return refuse(e, "one path twice", a->path);
    }
    /* A file may have been removed, and an unreadable directory have taken its name. */
    for (size_t i = 0; i < r->files.count; i++) {
        struct manifest_entry entry = r->files.entries[i];
        if (kept && strcmp(r->files.entries[kept - 1].path, entry.path) == 0) {
            r->files.entries[kept - 1].kind = ENTRY_WITHHELD;
            mem_drop(&entry.path);
        } else {
            r->files.entries[kept++] = entry;
        }
    }
    r->files.count = kept;
    return 0;
}

void report_free(struct report *r)
{
    manifest_free(&r->files);
    unpack_free(r->unpack);
    tar_reader_free(&r->reader);
    buf_free(&r->summary);
    *r = (struct report){0};
}
