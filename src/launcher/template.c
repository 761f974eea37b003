#include "launcher/template.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/disk.h"
#include "launcher/jail.h"
#include "launcher/memory.h"
#include "launcher/memory_fit.h"
#include "launcher/replica.h"
#include "launcher/sandbox_start.h"
#include "launcher/vm_files.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define NAMELESS "000000000000" /* of an id's form, so that an id can be written over it */

enum { MOST_TEMPLATES = 12, LOCK_CHECK_MS = 5 };

struct recipe {
    struct sandbox *sandbox;
    struct slice boot_key, roots_key;
    bool ready;
    struct checksum_text name;
    struct saved_note note;
};

static void choose_name(struct recipe *t)
{
    const struct launch *launch = t->sandbox->launch;
    memory_describe(launch, &t->note);
    t->note.grant_count = 0;
    if (!t->ready) {
        t->note.root = false;
        t->note.disk = 0;
    }
    AUTO_BUF struct buf key = {.max = MIB(1)};
    saved_note_put(&key, &t->note);
    msg_put(&key, 0, t->boot_key);
    msg_put_u64(&key, 0, launch->spec.persistent);
    if (t->ready) {
        msg_put(&key, 0, t->roots_key);
        msg_put(&key, 0, buf_slice(&launch->host->filters.allow_list));
        msg_put(&key, 0, buf_slice(&launch->host->filters.refusals));
        msg_put_u64(&key, 0, launch->host->may_redirect);
    }
    t->name = checksum_format(checksum_of(buf_slice(&key)));
}

static int await_lock(const struct sandbox *s, int dir_fd, int kind, struct err *e)
{
    while (flock(dir_fd, kind | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return err_sys(e, "lock a template");
        if (poll(&(struct pollfd){s->line.stop_fd, POLLIN, 0}, 1, LOCK_CHECK_MS) > 0 ||
            clock_wall_ms() > s->line.deadline)
            return err_set(e, &ERR_BOX_ENDED, "the box ended while another made its template");
    }
    return 0;
}

static int open_locked(const struct recipe *t, int shelf, int kind, struct err *e)
{
    for (;;) {
        AUTO_FD int dir_fd = dir_make_path(shelf, t->name.text, 0700);
        struct stat st;
        if (dir_fd < 0 && errno == ENOENT)
            continue;
        if (dir_fd < 0)
            return disk_explain(e, "make a template");
        if (await_lock(t->sandbox, dir_fd, kind, e) < 0)
            return -1;
        if (fstat(dir_fd, &st) < 0 || st.st_nlink) /* unless it was removed meanwhile */
            return fd_take(&dir_fd);
    }
}

static bool is_whole(struct recipe *t, int dir_fd)
{
    struct err why;
    if (memory_read_note(dir_fd, SAVED_NOTE, &t->note, &why) < 0)
        return false;
    if (memory_verify(dir_fd, &t->note, &why) == 0)
        return true;
    log_line("template %s is to be made again: %s", t->name.text, why.cause);
    return false;
}

/* Removes the one that was used longest ago, if there are too many. Boxes have their own links. */
static void make_room(int shelf)
{
    AUTO_DIR DIR *listing = dir_list(shelf);
    AUTO_FREE char *oldest = NULL;
    time_t oldest_use = 0;
    size_t count = 0;
    struct stat st;
    for (const char *name; listing && (name = dir_next(listing)); count++) {
        if (fstatat(shelf, name, &st, 0) < 0 || (oldest && st.st_mtime >= oldest_use))
            continue;
        mem_drop(&oldest);
        oldest = mem_strdup(name);
        oldest_use = st.st_mtime;
    }
    AUTO_FD int dir_fd = count > MOST_TEMPLATES && oldest ? dir_open(shelf, oldest) : -1;
    if (dir_fd >= 0 && flock(dir_fd, LOCK_EX | LOCK_NB) == 0)
        dir_remove_tree(shelf, oldest);
}

static int copy_disk(int from_dir, int to_dir, mode_t mode)
{
    AUTO_FD int from = openat(from_dir, VM_DISK, O_RDONLY | O_CLOEXEC);
    if (from < 0 || (unlinkat(to_dir, VM_DISK, 0) < 0 && errno != ENOENT))
        return -1;
    AUTO_FD int to = openat(to_dir, VM_DISK, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return to < 0 || replica_copy_content(from, to) < 0 ? -1 : fchmod(to, mode);
}

/* NOLINTBEGIN(misc-no-recursion): a ready template is made from a bare one, and that from none. */
static int boot(const struct recipe *t, struct err *e)
{
    struct sandbox *s = t->sandbox;
    struct launch *launch = s->launch;
    if (t->ready) {
        if (template_link_bare(s, t->boot_key, e) < 0 || sandbox_make_disk(launch, e) < 0 ||
            sandbox_start(s, true, e) < 0 || sandbox_go(s, e) < 0)
            return -1;
        return sandbox_set_up(s, NAMELESS, e);
    }
    launch->without_disk = true;
    int status = sandbox_start(s, false, e);
    launch->without_disk = false;
    return status;
}

static int fill(struct recipe *t, int dir_fd, struct err *e)
{
    struct sandbox *s = t->sandbox;
    const struct launch *launch = s->launch;
    bool saved = boot(t, e) == 0 && sandbox_note(s, e) == 0 && sandbox_still(s, e) == 0 &&
                 sandbox_save(s, false, e) == 0;
    sandbox_end(s);
    if (!saved || layer_reopen(s->launch, e) < 0 ||
        memory_gather(launch->host, launch->dir_fd, dir_fd, false, &t->note, e) < 0)
        return -1;
    t->note.grant_count = 0;
    if (t->ready && (copy_disk(launch->layer.fd, dir_fd, 0444) < 0 ||
                     memory_add(dir_fd, VM_DISK, &t->note) < 0))
        return disk_explain(e, "keep a template's disk");
    return memory_seal(dir_fd, &t->note, true, e) < 0 ? -1 : sandbox_clear_saved(s, e);
}

static int empty(int dir_fd)
{
    AUTO_DIR DIR *listing = dir_list(dir_fd);
    for (const char *name; listing && (name = dir_next(listing));)
        if (dir_remove_tree(dir_fd, name) < 0)
            return -1;
    return listing ? 0 : -1;
}

static int open_or_make(struct recipe *t, int shelf, struct err *e)
{
    AUTO_FD int dir_fd = open_locked(t, shelf, LOCK_SH, e);
    if (dir_fd < 0 || is_whole(t, dir_fd))
        return fd_take(&dir_fd);
    fd_drop(&dir_fd);
    dir_fd = open_locked(t, shelf, LOCK_EX, e);
    if (dir_fd < 0 || is_whole(t, dir_fd))
        return fd_take(&dir_fd);
    make_room(shelf);
    if ((empty(dir_fd) < 0 ? err_sys(e, "clear a template") : fill(t, dir_fd, e)) == 0)
        return fd_take(&dir_fd);
    dir_remove_tree(shelf, t->name.text);
    return -1;
}

static int link_template(struct sandbox *s, struct slice boot_key, const struct slice *roots_key,
                         struct err *e)
{
    const struct launch *launch = s->launch;
    AUTO_FREE struct recipe *t = mem_zalloc(sizeof *t);
    t->sandbox = s;
    t->boot_key = boot_key;
    t->ready = roots_key != NULL;
    if (roots_key)
        t->roots_key = *roots_key;
    choose_name(t);
    AUTO_FD int shelf = dir_make_path(launch->host->home.fd, HOME_TEMPLATES, 0700);
    if (shelf < 0)
        return disk_explain(e, "make a template");
    AUTO_FD int dir_fd = open_or_make(t, shelf, e);
    AUTO_FD int origin = dir_fd < 0 ? -1 : sandbox_clear(launch, BOX_ORIGIN, e);
    if (origin < 0)
        return -1;
    if (memory_link(dir_fd, &t->note, launch->dir_fd) < 0 ||
        (t->ready && copy_disk(dir_fd, launch->layer.fd, VM_DISK_MODE) < 0))
        return disk_explain(e, "take the box from its template");
    futimens(dir_fd, NULL);
    s->box->redirects = t->note.redirects;
    return 0;
}

int template_link_bare(struct sandbox *s, struct slice boot_key, struct err *e)
{
    return link_template(s, boot_key, NULL, e);
}
/* NOLINTEND(misc-no-recursion) */

int template_link_ready(struct sandbox *s, struct slice boot_key, struct slice roots_key,
                        struct err *e)
{
    return link_template(s, boot_key, &roots_key, e);
}
