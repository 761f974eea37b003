#include "cli/review/commits.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/review/content.h"
#include "cli/review/git.h"
#include "cli/review/runnable.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REFUSED "the box's commits cannot be taken"
#define MAX_PACK_SIZE GIB(1)
#define MAX_UNPACKED_SIZE GIB(4)

enum { MAX_OBJECTS = 1000000 };

struct range {
    const struct review *r;
    const char *tip;
    char *not_base; /* "^BASE"; NULL if there is none, which ends a list of arguments */
};

static bool is_hash(const char *text, bool sha256)
{
    size_t len = sha256 ? 64 : 40;
    return strspn(text, "0123456789abcdef") == len && !text[len];
}

static int ask(const struct review *r, const char *const *argv, int input_fd, struct buf *out,
               struct err *e)
{
    struct git_call call = {.argv = argv, .input_fd = input_fd, .failure = REFUSED};
    return git_read(&r->scratch, &call, out, e);
}

/* The scratch may read the user's objects, and writes only its own. */
static int borrow_objects(const struct review *r, struct err *e)
{
    AUTO_FREE char *objects = mem_format("%s/objects", r->changes.git_dir);
    AUTO_FREE char *shallow_path = mem_format("%s/shallow", r->changes.git_dir);
    AUTO_BUF struct buf line = {.max = KIB(32)}, shallow = {.max = MIB(64)};
    content_quote_path(&line, "", objects);
    buf_printf(&line, "\n");
    if (file_create(r->scratch.fd, "objects/info/alternates", 0600, buf_slice(&line)) < 0 ||
        (file_read(AT_FDCWD, shallow_path, &shallow) == 0 &&
         file_create(r->scratch.fd, "shallow", 0600, buf_slice(&shallow)) < 0))
        return err_sys(e, "cannot make a file in HUTCH_HOME");
    return 0;
}

static int index_pack(const struct review *r, struct err *e)
{
    uint8_t bytes[12];
    struct stat st;
    uint64_t objects = 0;
    int fd = r->changes.pack_fd;
    if (fd < 0)
        return 0;
    if (fstat(fd, &st) < 0)
        return err_sys(e, REFUSED);
    struct slice count = slice_of(bytes + 8, 4);
    if (pread(fd, bytes, sizeof bytes, 0) == sizeof bytes)
        slice_take_uint(&count, 4, &objects);
    if ((uint64_t)st.st_size > MAX_PACK_SIZE || objects > MAX_OBJECTS)
        return err_set(e, &ERR_TOO_LARGE, REFUSED ": they pass %s or %d objects",
                       units_size(MAX_PACK_SIZE).text, MAX_OBJECTS);
    AUTO_BUF struct buf ignored = {.max = KIB(4)};
    return ask(r, GIT_ARGV("index-pack", "--stdin", "--strict", "--fix-thin"), fd, &ignored, e);
}

/* Proves that every object is there, and returns a descriptor that lists them. */
static int list_objects(const struct range *range, struct err *e)
{
    const struct review *r = range->r;
    AUTO_BUF struct buf type = {.max = 64}, sizes = {.max = MIB(64)};
    if (ask(r, GIT_ARGV("cat-file", "-t", range->tip), 0, &type, e) < 0)
        return -1;
    if (!slice_equals(buf_slice(&type), "commit\n"))
        return err_set(e, &ERR_INVALID, REFUSED ": its HEAD is not a commit");
    struct git_call call = {
        .argv = GIT_ARGV("rev-list", "--objects", "--no-object-names", range->tip, range->not_base),
        .failure = REFUSED};
    AUTO_FD int fd = git_run(&r->scratch, &call, e);
    if (fd < 0 || ask(r, GIT_ARGV("cat-file", "--batch-check=%(objectsize)"), fd, &sizes, e) < 0)
        return -1;
    uint64_t left = MAX_UNPACKED_SIZE, size;
    for (struct slice rest = buf_slice(&sizes), line; rest.len; left -= size) {
        slice_split(&rest, '\n', &line);
        if (!slice_to_u64(line, &size) || size > left)
            return err_set(e, &ERR_TOO_LARGE, REFUSED ": unpacked, they pass %s",
                           units_size(MAX_UNPACKED_SIZE).text);
    }
    return fd_take(&fd);
}

/* Packs anew, so that nothing comes along that the tip does not lead to. */
static int repack(const struct review *r, int objects_fd, struct commits *out, struct err *e)
{
    AUTO_BUF struct buf hash = {.max = 72};
    if (ask(r, GIT_ARGV("pack-objects", "--quiet", "--local", "--non-empty", "pack"), objects_fd,
            &hash, e) < 0)
        return -1;
    hash.len = text_without_line_end(buf_slice(&hash)).len;
    if (hash.len)
        snprintf(out->pack, sizeof out->pack, "pack-%s", buf_str(&hash));
    return 0;
}

static int list_commits(const struct range *range, struct commits *out, struct err *e)
{
    AUTO_BUF struct buf count = {.max = 64}, log = {.max = KIB(64)};
    AUTO_FREE char *most = mem_format("--max-count=%d", COMMITS_LISTED);
    if (ask(range->r, GIT_ARGV("rev-list", "--count", range->tip, range->not_base), 0, &count, e) <
            0 ||
        ask(range->r,
            GIT_ARGV("log", "-z", most, "--format=%H %<(100,trunc)%s", range->tip, range->not_base),
            0, &log, e) < 0)
        return -1;
    slice_to_u64(text_without_line_end(buf_slice(&count)), &out->count);
    out->newest = json_array();
    for (struct slice rest = buf_slice(&log), subject, id; rest.len;) {
        slice_split(&rest, '\0', &subject);
        slice_split(&subject, ' ', &id);
        while (subject.len && subject.ptr[subject.len - 1] == ' ')
            subject.len--;
        json_array_append_new(out->newest, json_pack("{s:o,s:o}", "id", json_lossy(id), "subject",
                                                     json_lossy(subject)));
    }
    return 0;
}

static enum file_kind kind_of(struct slice mode)
{
    return slice_equals(mode, "000000") || slice_equals(mode, "160000") ? FILE_ABSENT
           : slice_equals(mode, "120000")                               ? FILE_LINK
           : slice_equals(mode, "100755")                               ? FILE_EXECUTABLE
                                                                        : FILE_PLAIN;
}

static int read_blob(const void *context, const struct review_file *file, bool after, struct err *e)
{
    const struct range *range = context;
    AUTO_FREE char *name =
        mem_format("%s:%s", after ? range->tip : range->r->changes.base_commit, file->path);
    struct git_call call = {.argv = GIT_ARGV("cat-file", "blob", name), .failure = REFUSED};
    return git_run(&range->r->scratch, &call, e);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct review_file *)a)->path, ((const struct review_file *)b)->path);
}

static int list_files(const struct range *range, struct commits *out, struct err *e)
{
    const struct review *r = range->r;
    AUTO_BUF struct buf empty_tree = {.max = 72};
    const char *base = r->changes.base_commit;
    if (!base) {
        if (ask(r, GIT_ARGV("hash-object", "-t", "tree", "--stdin"), 0, &empty_tree, e) < 0)
            return -1;
        empty_tree.len = text_without_line_end(buf_slice(&empty_tree)).len;
        base = buf_str(&empty_tree);
    }
    out->listing.max = MIB(64);
    if (ask(r, GIT_ARGV("diff-tree", "-r", "-z", "--no-renames", base, range->tip), 0,
            &out->listing, e) < 0)
        return -1;
    /* Each is ":OLD_MODE NEW_MODE ...", then a path. */
    struct slice rest = buf_slice(&out->listing), fields, path, old, new;
    for (size_t room = 0; slice_split(&rest, '\0', &fields) && slice_split(&rest, '\0', &path);) {
        slice_split(&fields, ':', &old);
        slice_split(&fields, ' ', &old);
        slice_split(&fields, ' ', &new);
        if (out->file_count == room)
            out->files = mem_resize(out->files, room = room * 2 + 16, sizeof *out->files);
        out->files[out->file_count++] = (struct review_file){
            .path = (const char *)path.ptr, .before = kind_of(old), .after = kind_of(new)};
    }
    if (out->file_count)
        qsort(out->files, out->file_count, sizeof *out->files, compare_paths);
    struct survey survey = {.directory = r->changes.directory,
                            .scratch = &r->scratch,
                            .files = out->files,
                            .count = out->file_count,
                            .read = read_blob,
                            .context = range};
    return runnable_mark(&survey, e);
}

int commits_check(const struct review *r, struct commits *out, struct err *e)
{
    const char *base = r->changes.base_commit;
    AUTO_FREE char *not_base = base ? mem_format("^%s", base) : NULL;
    struct range range = {.r = r, .tip = r->changes.tip, .not_base = not_base};
    AUTO_FD int objects_fd = -1;
    if (!is_hash(range.tip, r->sha256) || (base && !is_hash(base, r->sha256)))
        err_set(e, &ERR_INVALID, REFUSED ": its HEAD is not the name of an object");
    else if (borrow_objects(r, e) == 0 && index_pack(r, e) == 0 &&
             (objects_fd = list_objects(&range, e)) >= 0 && repack(r, objects_fd, out, e) == 0 &&
             list_commits(&range, out, e) == 0 && list_files(&range, out, e) == 0)
        return 0;
    return err_remedy(
        e, "`hutch apply %s .`, at the top of the project, takes the files without them.",
        r->changes.box);
}

void commits_free(struct commits *commits)
{
    json_decref(commits->newest);
    free(commits->files);
    buf_free(&commits->listing);
    *commits = (struct commits){0};
}
