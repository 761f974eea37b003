#include "daemon/core/projects/baselines.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/units.h"
#include "daemon/store/projects.h"
#include "daemon/store/store.h"
#include "loop/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BASELINES_DIR PROJECTS_DIR "/baselines"

enum { ID_LEN = 32, MOST_WAITING = 1024, MOST_WAITING_FOR_A_KEY = 128 };

static const uint64_t LARGEST[] = {[BASELINE_TREE] = GIB(1024), [BASELINE_MANIFEST] = MIB(128)};
/* All that the keys of one principal have sent, or are sending, and no box has taken. */
static const uint64_t LARGEST_FOR_A_KEY = GIB(2);
static const int64_t UNCLAIMED_PATIENCE = SECONDS(120);
static const int64_t CLAIMED_PATIENCE = SECONDS(900);

struct waiting_tree {
    LIST_ENTRY(waiting_tree) link;
    char id[ID_LEN + 1];
    char *principal;
    int fd;
    uint64_t size; /* with its manifest */
    struct task expiry;
};

struct baseline_upload {
    LIST_ENTRY(baseline_upload) link;
    char *principal;
    bool is_of_key;
    char id[ID_LEN + 1];
    enum baseline_part part;
    char *temporary; /* a manifest's name until it is whole */
    int fd;
    uint64_t size;
};

static LIST_HEAD(, waiting_tree) waiting;
static LIST_HEAD(, baseline_upload) uploads;

bool baseline_id_is_valid(const char *text)
{
    return strlen(text) == ID_LEN && strspn(text, "0123456789abcdef") == ID_LEN;
}

static char *manifest_path(const char *id)
{
    return mem_format(BASELINES_DIR "/%s", id);
}

static bool has_manifest(const char *id)
{
    AUTO_FREE char *path = manifest_path(id);
    return access(path, F_OK) == 0;
}

static struct waiting_tree *find_waiting(const char *id)
{
    struct waiting_tree *tree = LIST_FIRST(&waiting);
    while (tree && strcmp(tree->id, id) != 0)
        tree = LIST_NEXT(tree, link);
    return tree;
}

bool baseline_waits_for(const char *id, const char *principal)
{
    const struct waiting_tree *tree = find_waiting(id);
    return tree && strcmp(tree->principal, principal) == 0;
}

static void waiting_free(struct waiting_tree *tree)
{
    if (!tree)
        return;
    LIST_REMOVE(tree, link);
    task_drop(&tree->expiry);
    fd_drop(&tree->fd);
    free(tree->principal);
    free(tree);
}

static void expire(void *tree)
{
    AUTO_FREE char *id = mem_strdup(((struct waiting_tree *)tree)->id);
    baseline_release(id);
}

static int no_tree(const char *id, struct err *e)
{
    err_set(e, &ERR_NO_PROJECT, "no uploaded project '%.100s' is waiting for a box", id);
    return err_remedy(e, "Upload its tree and its manifest again: each upload fills one box.");
}

static int check_is_new(const char *id, const char *principal, enum baseline_part part,
                        struct err *e)
{
    if (!baseline_id_is_valid(id))
        return err_set(e, &ERR_INVALID, "a baseline's id is %d lowercase hexadecimal digits",
                       ID_LEN);
    if (has_manifest(id) || (part == BASELINE_TREE && find_waiting(id))) {
        err_set(e, &ERR_CONFLICT, "the baseline %s has been uploaded already", id);
        return err_remedy(e, "Choose a new id at random.");
    }
    if (part == BASELINE_MANIFEST)
        return baseline_waits_for(id, principal) ? 0 : no_tree(id, e);
    size_t count = 0;
    const struct waiting_tree *tree;
    LIST_FOREACH (tree, &waiting, link)
        count++;
    if (count < MOST_WAITING)
        return 0;
    err_set(e, &ERR_LIMIT, "%d uploaded projects are waiting for a box", MOST_WAITING);
    return err_remedy(e, "Try again in two minutes.");
}

static int check_share(const struct baseline_upload *own, struct err *e)
{
    uint64_t count = 0, size = 0;
    for (const struct waiting_tree *t = LIST_FIRST(&waiting); t; t = LIST_NEXT(t, link)) {
        count += strcmp(t->principal, own->principal) == 0;
        size += strcmp(t->principal, own->principal) == 0 ? t->size : 0;
    }
    for (const struct baseline_upload *u = LIST_FIRST(&uploads); u; u = LIST_NEXT(u, link)) {
        count += strcmp(u->principal, own->principal) == 0;
        size += strcmp(u->principal, own->principal) == 0 ? u->size : 0;
    }
    if (!own->is_of_key || (count <= MOST_WAITING_FOR_A_KEY && size <= LARGEST_FOR_A_KEY))
        return 0;
    err_set(e, &ERR_TOO_LARGE,
            "a principal's keys can have %d uploads, of %s in all, waiting for boxes",
            MOST_WAITING_FOR_A_KEY, units_size(LARGEST_FOR_A_KEY).text);
    return err_remedy(e, "Send less with a new box, and the rest with `hutch cp`.");
}

struct baseline_upload *baseline_upload_begin(const struct caller *caller, const char *id,
                                              enum baseline_part part, struct err *e)
{
    if (check_is_new(id, caller->principal, part, e) < 0)
        return NULL;
    struct baseline_upload *u = mem_zalloc(sizeof *u);
    char name[17];
    random_hex(name, sizeof name);
    *u = (struct baseline_upload){.principal = mem_strdup(caller->principal),
                                  .is_of_key = caller->key,
                                  .part = part,
                                  .temporary = mem_format(PROJECTS_DIR "/%s", name)};
    LIST_INSERT_HEAD(&uploads, u, link);
    memcpy(u->id, id, sizeof u->id);
    AUTO_FD int dir_fd = dir_make_path(AT_FDCWD, BASELINES_DIR, 0700);
    u->fd = dir_fd < 0 ? -1 : open(u->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (u->fd < 0) {
        err_sys(e, "make a file for the project");
        baseline_upload_free(u);
        return NULL;
    }
    if (part == BASELINE_TREE)
        unlink(u->temporary);
    return u;
}

int baseline_upload_write(struct baseline_upload *u, struct slice bytes, struct err *e)
{
    u->size += bytes.len;
    if (u->size > LARGEST[u->part])
        return err_set(e, &ERR_TOO_LARGE, "this part of a project can be at most %s",
                       units_size(LARGEST[u->part]).text);
    if (check_share(u, e) < 0)
        return -1;
    if (fd_write_all(u->fd, bytes.ptr, bytes.len) < 0)
        return err_sys(e, "write the project to HUTCH_HOME");
    return 0;
}

int baseline_upload_finish(struct baseline_upload *u, struct err *e)
{
    if (check_is_new(u->id, u->principal, u->part, e) < 0 || check_share(u, e) < 0)
        return -1;
    if (u->part == BASELINE_MANIFEST) {
        AUTO_FREE char *path = manifest_path(u->id);
        if (rename(u->temporary, path) < 0)
            return err_sys(e, "keep the project's manifest");
        find_waiting(u->id)->size += u->size;
        return 0;
    }
    if (lseek(u->fd, 0, SEEK_SET) < 0)
        return err_sys(e, "rewind the project");
    struct waiting_tree *tree = mem_zalloc(sizeof *tree);
    memcpy(tree->id, u->id, sizeof tree->id);
    tree->fd = fd_take(&u->fd);
    tree->principal = mem_strdup(u->principal);
    tree->size = u->size;
    task_init(&tree->expiry, expire, tree);
    task_wake_in(&tree->expiry, UNCLAIMED_PATIENCE);
    LIST_INSERT_HEAD(&waiting, tree, link);
    return 0;
}

void baseline_upload_free(void *upload)
{
    struct baseline_upload *u = upload;
    unlink(u->temporary);
    fd_drop(&u->fd);
    LIST_REMOVE(u, link);
    free(u->principal);
    free(u->temporary);
    free(u);
}

int baseline_claim_tree(const char *id, const char *principal, struct err *e)
{
    if (!baseline_waits_for(id, principal))
        return no_tree(id, e);
    task_wake_in(&find_waiting(id)->expiry, CLAIMED_PATIENCE);
    return 0;
}

int baseline_claim(const char *id, const char *principal, struct err *e)
{
    return baseline_id_is_valid(id) && has_manifest(id) ? baseline_claim_tree(id, principal, e)
                                                        : no_tree(id, e);
}

int baseline_take_tree(const char *id, struct err *e)
{
    struct waiting_tree *tree = find_waiting(id);
    int fd = tree ? fd_take(&tree->fd) : no_tree(id, e);
    waiting_free(tree);
    return fd;
}

int baseline_open_manifest(const char *id, struct err *e)
{
    AUTO_FREE char *path = manifest_path(id);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? err_sys(e, "open the project's manifest") : fd;
}

/* Returns whether it is still needed. */
static bool remove_unless_needed(const char *id)
{
    /* What has stopped needing it must not come back after a crash. */
    if (find_waiting(id) || store_needs_baseline(id) || store_commit(&(struct err){0}) < 0)
        return true;
    AUTO_FREE char *path = manifest_path(id);
    unlink(path);
    return false;
}

void baseline_release(const char *id)
{
    if (!baseline_id_is_valid(id))
        return;
    waiting_free(find_waiting(id));
    remove_unless_needed(id);
}

json_t *baselines_sweep(void)
{
    json_t *needed = json_array();
    AUTO_DIR DIR *listing = opendir(BASELINES_DIR);
    if (!listing && errno != ENOENT) {
        json_decref(needed);
        return NULL;
    }
    for (const char *name; listing && (name = dir_next(listing));)
        if (baseline_id_is_valid(name) && remove_unless_needed(name))
            json_array_append_new(needed, json_string(name));
    return needed;
}
