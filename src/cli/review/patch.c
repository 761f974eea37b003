#include "cli/review/patch.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/print.h"
#include "cli/review/content.h"
#include "cli/review/git.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_PARTS = 1000, SHORT_HASH = 7 };
#define BATCH_BYTES MIB(32)

/* One entry of the patch. A file that becomes a link, or the reverse, has two. */
struct part {
    struct review_file *file;
    bool has[2]; /* the side before, and the side after */
    enum content_kind kind;
};

struct patch {
    struct review *r;
    enum patch_form form;
    struct part parts[BATCH_PARTS];
    size_t count;
    uint64_t bytes;
    FILE *compared; /* git's output for this batch */
    char *line;     /* its next line, if len is positive */
    size_t capacity;
    ssize_t len;
};

static void advance(struct patch *p)
{
    p->len = getline(&p->line, &p->capacity, p->compared);
}

static bool line_begins(const struct patch *p, const char *text)
{
    return p->len > 0 && text_starts_with(p->line, text);
}

static void put_escaped(struct slice rest, enum style style)
{
    for (bool more = true; more;) {
        struct slice piece;
        more = slice_split(&rest, '\t', &piece);
        AUTO_BUF struct buf escaped = {.max = piece.len * 4};
        text_escape(&escaped, piece);
        print_text(stdout, style, "%s", buf_str(&escaped));
        putchar(more ? '\t' : '\n');
    }
}

/* Moves past the header of a copy's comparison, and returns its two hashes; NULL if its sides are
 * the same. */
static char *enter(struct patch *p, size_t number, const char *suffix)
{
    AUTO_FREE char *header = mem_format("diff --git a/%04zu%s b/", number, suffix);
    if (!line_begins(p, header))
        return NULL;
    advance(p);
    const char *hashes = line_begins(p, "index ") ? p->line + strlen("index ") : "";
    char *copy = mem_format("%.*s", (int)strcspn(hashes, " \n"), hashes);
    while (p->len > 0 && !line_begins(p, "@@") && !line_begins(p, "GIT binary patch"))
        advance(p);
    return copy;
}

static void put_body(struct patch *p, struct review_file *counted, bool as_comment)
{
    for (; p->len > 0 && !line_begins(p, "diff --git "); advance(p)) {
        char first = *p->line;
        if (counted) {
            counted->added += first == '+';
            counted->removed += first == '-';
        }
        struct slice line = slice_of(p->line, (size_t)p->len - (p->line[p->len - 1] == '\n'));
        if (as_comment)
            fputs("# ", stdout);
        if (p->form == PATCH_TO_READ || as_comment)
            put_escaped(line, first == '+'   ? STYLE_GOOD
                              : first == '-' ? STYLE_BAD
                              : first == '@' ? STYLE_DIM
                                             : STYLE_PLAIN);
        else if (p->form == PATCH_EXACT)
            fwrite(p->line, 1, (size_t)p->len, stdout);
    }
}

static void add_side(struct buf *out, const struct part *part, bool after)
{
    if (part->has[after])
        content_quote_path(out, after ? "b/" : "a/", part->file->path);
    else
        buf_printf(out, "/dev/null");
}

static void add_index(struct buf *out, const struct part *part, const char *hashes, bool is_text)
{
    size_t len = strcspn(hashes, "."), shown = is_text ? min_u64(SHORT_HASH, len) : len;
    const char *sides[] = {hashes, hashes + len + strspn(hashes + len, ".")};
    for (int after = 0; after < 2; after++) {
        buf_printf(out, after ? ".." : "index ");
        if (part->has[after])
            buf_printf(out, "%.*s", (int)shown, sides[after]);
        else
            buf_printf(out, "%0*d", (int)shown, 0);
    }
    if (part->file->old.mode == part->file->new.mode)
        buf_printf(out, " %06o", part->file->new.mode);
    buf_printf(out, "\n");
}

static void put_header(const struct patch *p, const struct part *part, const char *hashes,
                       bool is_text)
{
    const struct review_file *file = part->file;
    AUTO_BUF struct buf out = {.max = MIB(1)};
    buf_printf(&out, "diff --git ");
    content_quote_path(&out, "a/", file->path);
    buf_printf(&out, " ");
    content_quote_path(&out, "b/", file->path);
    if (!part->has[0])
        buf_printf(&out, "\nnew file mode %06o", file->new.mode);
    else if (!part->has[1])
        buf_printf(&out, "\ndeleted file mode %06o", file->old.mode);
    else if (file->old.mode != file->new.mode)
        buf_printf(&out, "\nold mode %06o\nnew mode %06o", file->old.mode, file->new.mode);
    buf_printf(&out, "\n");
    if (hashes)
        add_index(&out, part, hashes, is_text);
    for (int after = 0; hashes && is_text && after < 2; after++) {
        buf_printf(&out, after ? "+++ " : "--- ");
        add_side(&out, part, after);
        buf_printf(&out, part->has[after] && strchr(file->path, ' ') ? "\t\n" : "\n");
    }
    if (!hashes && !is_text) {
        buf_printf(&out, "Binary files ");
        add_side(&out, part, false);
        buf_printf(&out, " and ");
        add_side(&out, part, true);
        buf_printf(&out, " differ\n");
    }
    for (struct slice rest = buf_slice(&out), line; p->form != PATCH_NONE && rest.len;) {
        slice_split(&rest, '\n', &line);
        put_escaped(line, STYLE_BOLD);
    }
}

/* The suffixes sort in the order in which the two are printed. */
#define AS_TEXT "a.text"
#define AS_DATA "b.data"

static bool wants_text(const struct part *part)
{
    return part->kind <= CONTENT_STEERING;
}

static bool wants_data(const struct patch *p, const struct part *part)
{
    return p->form == PATCH_EXACT &&
           (part->kind == CONTENT_STEERING || part->kind == CONTENT_BINARY);
}

static void put_part(struct patch *p, size_t number)
{
    const struct part *part = &p->parts[number];
    AUTO_FREE char *text = wants_text(part) ? enter(p, number, AS_TEXT) : NULL;
    if (!wants_data(p, part)) {
        put_header(p, part, text, wants_text(part));
        if (text)
            put_body(p, part->file, false);
        return;
    }
    if (text) {
        AUTO_BUF struct buf name = {.max = MIB(1)};
        content_quote_path(&name, "", part->file->path);
        print_line("# %s has control characters. This is its change, with escapes:",
                   buf_str(&name));
        put_body(p, part->file, true);
    }
    AUTO_FREE char *data = enter(p, number, AS_DATA);
    put_header(p, part, data, false);
    if (data)
        put_body(p, NULL, false);
}

static int copy_part(const struct patch *p, size_t number, const char *suffix, struct err *e)
{
    const struct part *part = &p->parts[number];
    if (stamp_same_content(&part->file->old, &part->file->new))
        return 0;
    for (int after = 0; after < 2; after++) {
        AUTO_FREE char *name = mem_format("%c/%04zu%s", after ? 'b' : 'a', number, suffix);
        if ((part->has[after] ? review_copy(p->r, part->file, after, name, e)
                              : scratch_fill(&p->r->scratch, name, -1, e)) < 0)
            return -1;
    }
    return 0;
}

static int flush_batch(struct patch *p, struct err *e)
{
    int scratch_fd = p->r->scratch.fd;
    for (const char *const *side = GIT_ARGV("a", "b"); *side; side++)
        if (dir_remove_tree(scratch_fd, *side) < 0 || mkdirat(scratch_fd, *side, 0700) < 0)
            return err_sys(e, "cannot make a directory in HUTCH_HOME");
    for (size_t i = 0; i < p->count; i++)
        if ((wants_text(&p->parts[i]) && copy_part(p, i, AS_TEXT, e) < 0) ||
            (wants_data(p, &p->parts[i]) && copy_part(p, i, AS_DATA, e) < 0))
            return -1;
    struct git_call call = {.argv = GIT_ARGV("diff", "--no-index", "--no-prefix", "--no-renames",
                                             "--binary", "--full-index", "a", "b"),
                            .highest_success = 1,
                            .failure = "cannot compare the files"};
    AUTO_FD int fd = git_run(&p->r->scratch, &call, e);
    if (fd < 0)
        return -1;
    if (!(p->compared = fdopen(fd, "r")))
        return err_sys(e, "cannot compare the files");
    fd_take(&fd);
    advance(p);
    for (size_t i = 0; i < p->count; i++)
        put_part(p, i);
    bool understood = p->len < 0 && feof(p->compared);
    fclose(p->compared);
    p->count = p->bytes = 0;
    return understood ? print_flush(e) : err_set(e, &ERR_IO, "cannot follow git's comparison");
}

static int classify(const struct review *r, struct part *part, struct err *e)
{
    struct review_file *file = part->file;
    bool was_text = false;
    for (int after = 0; after < 2; after++) {
        uint64_t size = after ? file->new.size : file->old.size;
        if (!part->has[after])
            continue;
        AUTO_BUF struct buf head = {.max = size > CONTENT_MAX_TEXT ? KIB(4) : size};
        AUTO_FD int fd = review_read(r, file, after, e);
        if (fd < 0)
            return -1;
        while (head.len < head.max)
            if (fd_read_into(fd, &head, head.max) <= 0)
                return err_sys(e, "cannot read %s", file->path);
        enum content_kind kind = content_classify(buf_slice(&head), size);
        part->kind = kind > part->kind ? kind : part->kind;
        was_text |= !after && size && kind < CONTENT_BINARY;
        file->binary |= kind >= CONTENT_BINARY;
        if (part->kind == CONTENT_HUGE)
            file->unseen = "is too large for a patch, which `git apply` will therefore refuse";
        else if (after && part->kind == CONTENT_BINARY)
            file->unseen = file->after == FILE_EXECUTABLE
                               ? "is executable, and shown only as binary"
                           : content_is_code(buf_slice(&head), file->path)
                               ? "is code, and shown only as binary"
                           : was_text ? "was text, and is now shown only as binary"
                                      : NULL;
    }
    return 0;
}

static int add_part(struct patch *p, struct review_file *file, bool before, bool after,
                    struct err *e)
{
    struct part *part = &p->parts[p->count++];
    *part = (struct part){.file = file, .has = {before, after}};
    if (!stamp_same_content(&file->old, &file->new) && classify(p->r, part, e) < 0)
        return -1;
    p->bytes += file->old.size + file->new.size;
    return p->count == BATCH_PARTS || p->bytes > BATCH_BYTES ? flush_batch(p, e) : 0;
}

int patch_write(struct review *r, enum patch_form form, struct err *e)
{
    AUTO_FREE struct patch *p = mem_zalloc(sizeof *p);
    p->r = r;
    p->form = form;
    int result = 0;
    for (struct review_file *file = r->files; result == 0 && file < r->files + r->count; file++) {
        bool before = file->before != FILE_ABSENT, after = file->after != FILE_ABSENT;
        bool retyped = before && after && (file->before == FILE_LINK) != (file->after == FILE_LINK);
        if (file->chosen && retyped)
            result = add_part(p, file, true, false, e);
        if (file->chosen && result == 0)
            result = add_part(p, file, before && !retyped, after, e);
    }
    if (result == 0 && p->count)
        result = flush_batch(p, e);
    free(p->line);
    return result;
}
