#include "cli/review/notes.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/prune.h"
#include "cli/review/choose.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Each has a file for each box, of keys and values that are ended by NUL. */
#define REVIEWS "reviews"   /* a path, and the stamp of its new side; COMMITS, and their tip */
#define BRANCHES "branches" /* a branch's name with a tip that it was given */
#define COMMITS ""
#define MAX_SIZE GIB(1)
#define PRUNE_AFTER_MS DAYS(30)

/* An empty object if there is no such file, for which `found` may be NULL. */
static json_t *load(const char *kind, const char *box, bool *found, struct err *e)
{
    AUTO_FD int dir_fd = desk_open(kind, e);
    AUTO_BUF struct buf content = {.max = MAX_SIZE};
    if (dir_fd < 0)
        return NULL;
    bool was_read = file_read(dir_fd, box, &content) == 0;
    if (!was_read && errno != ENOENT) {
        err_sys(e, "cannot read " DESK "/%s/%s", kind, box);
        return NULL;
    }
    if (found)
        *found = was_read;
    json_t *notes = json_object();
    struct slice rest = buf_slice(&content), key, value;
    while (slice_split(&rest, '\0', &key) && slice_split(&rest, '\0', &value))
        json_object_set_new_nocheck(notes, (const char *)key.ptr,
                                    json_string_nocheck((const char *)value.ptr));
    return notes;
}

static int save(const char *kind, const char *box, json_t *notes, struct err *e)
{
    AUTO_FD int dir_fd = desk_open(kind, e);
    AUTO_BUF struct buf content = {.max = MAX_SIZE};
    const char *key;
    json_t *value;
    if (dir_fd < 0)
        return -1;
    json_object_foreach (notes, key, value) {
        buf_append(&content, key, strlen(key) + 1);
        buf_append(&content, json_string_value(value), json_string_length(value) + 1);
    }
    errno = EFBIG;
    if (content.overflowed || desk_write(dir_fd, box, buf_slice(&content)) < 0)
        return err_sys(e, "cannot write " DESK "/%s/%s", kind, box);
    return 0;
}

static void prune(struct conn *conn, const char *kind)
{
    AUTO_FD int dir_fd = desk_open(kind, &(struct err){0});
    if (dir_fd >= 0)
        prune_forgotten(conn, dir_fd, PRUNE_AFTER_MS);
}

static json_t *describe(const struct review_file *file)
{
    AUTO_BUF struct buf stamp = {.max = 128}, text = {.max = 256};
    stamp_put(&stamp, &file->new);
    text_base64_encode(&text, buf_slice(&stamp));
    return json_string(buf_str(&text));
}

/* Drops what was reviewed within the chosen paths and is no longer a change at all, and adds those
 * paths to `gone`, unless that is NULL. */
static void drop_withdrawn(json_t *notes, const struct review *r, json_t *gone)
{
    const char *path;
    json_t *value;
    void *next;
    json_object_foreach_safe(notes, next, path, value)
    {
        bool withdrawn = *path ? choose_covers(r, path) && !review_find(r->files, r->count, path)
                               : r->whole && !r->changes.tip;
        if (withdrawn && gone)
            json_array_append_new(gone, json_string_nocheck(path));
        if (withdrawn)
            json_object_del(notes, path);
    }
}

int notes_reviewed(struct conn *conn, const struct review *r, struct err *e)
{
    bool found = false;
    AUTO_JSON json_t *notes = load(REVIEWS, r->changes.box, &found, e);
    if (!notes)
        return -1;
    drop_withdrawn(notes, r, NULL);
    for (const struct review_file *file = r->files; file < r->files + r->count; file++)
        if (file->chosen || !found)
            json_object_set_new_nocheck(notes, file->path, describe(file));
    if (r->changes.tip && (r->whole || !found))
        json_object_set_new(notes, COMMITS, json_string_nocheck(r->changes.tip));
    if (prune_is_due()) {
        prune(conn, REVIEWS);
        prune(conn, BRANCHES);
    }
    return save(REVIEWS, r->changes.box, notes, e);
}

json_t *notes_unreviewed(const struct review *r, struct err *e)
{
    bool found = false;
    AUTO_JSON json_t *notes = load(REVIEWS, r->changes.box, &found, e);
    json_t *paths = notes ? json_array() : NULL;
    if (!notes || !found)
        return paths;
    for (const struct review_file *file = r->files; file < r->files + r->count; file++) {
        AUTO_JSON json_t *now = file->chosen ? describe(file) : NULL;
        if (now && !json_equal(now, json_object_get(notes, file->path)))
            json_array_append_new(paths, json_string_nocheck(file->path));
    }
    drop_withdrawn(notes, r, paths);
    if (r->whole && r->changes.tip && strcmp(r->changes.tip, json_text_at(notes, COMMITS, "")) != 0)
        json_array_append_new(paths, json_string(COMMITS));
    return paths;
}

void notes_applied(const struct review *r, bool commits_taken)
{
    struct err e;
    bool found = false;
    AUTO_JSON json_t *notes = load(REVIEWS, r->changes.box, &found, &e);
    if (!notes || !found)
        return;
    for (const struct review_file *file = r->files; file < r->files + r->count; file++)
        if (file->chosen)
            json_object_del(notes, file->path);
    if (commits_taken)
        json_object_del(notes, COMMITS);
    /* A review that outstays its changes only makes the next apply ask for another. */
    AUTO_FD int dir_fd = desk_open(REVIEWS, &e);
    if (json_object_size(notes))
        save(REVIEWS, r->changes.box, notes, &e);
    else if (dir_fd >= 0)
        unlinkat(dir_fd, r->changes.box, 0);
}

int notes_branch_made(const char *box, const char *branch, const char *tip, struct err *e)
{
    AUTO_JSON json_t *notes = load(BRANCHES, box, NULL, e);
    AUTO_FREE char *key = mem_format("%s %s", branch, tip);
    if (!notes)
        return -1;
    json_object_set_new_nocheck(notes, key, json_string(""));
    return save(BRANCHES, box, notes, e);
}

bool notes_branch_is_ours(const char *box, const char *branch, const char *tip)
{
    AUTO_JSON json_t *notes = load(BRANCHES, box, NULL, &(struct err){0});
    AUTO_FREE char *key = mem_format("%s %s", branch, tip);
    return json_object_get(notes, key);
}
