/* Reads of named paths, from inotify, which does not say whose they were: each goes to every
 * command that is running. The queue is emptied when one starts or ends, so it wakes nothing. */
#include "guest/footprint.h"

#include "base/mem.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_WATCHES = 4096, MAX_BATCHES = 256 };

struct watched {
    int descriptor;
    char *path;
};

static int inotify = -1;
static struct watched *watches; /* sorted, since the kernel's numbers only rise */
static size_t watch_count;
static LIST_HEAD(, footprint) listeners;

static int by_descriptor(const void *a, const void *b)
{
    int left = ((const struct watched *)a)->descriptor,
        right = ((const struct watched *)b)->descriptor;
    return (left > right) - (left < right);
}

static struct watched *find(int descriptor)
{
    return bsearch(&(struct watched){descriptor, NULL}, watches, watch_count, sizeof *watches,
                   by_descriptor);
}

static bool add_watch(const char *path)
{
    /* A file that is mapped is never read, but it is closed. */
    int descriptor = inotify_add_watch(inotify, path, IN_ACCESS | IN_CLOSE_NOWRITE);
    if (descriptor < 0)
        return false;
    struct watched *w = find(descriptor);
    if (!w && watch_count == MAX_WATCHES) {
        inotify_rm_watch(inotify, descriptor);
        return false;
    }
    if (w)
        free(w->path); /* it may have moved */
    else
        w = &watches[watch_count++];
    *w = (struct watched){descriptor, mem_strdup(path)};
    return true;
}

static bool has_path(const struct file_report *report, const char *path)
{
    for (struct slice rest = buf_slice(&report->fields), file; msg_next(&rest, GF_FILE, &file);)
        if (slice_equals(msg_get(file, GF_NAME), path))
            return true;
    return false;
}

static void hear(const struct inotify_event *event)
{
    struct watched *w = find(event->wd);
    if (w && event->mask & IN_IGNORED) {
        free(w->path);
        memmove(w, w + 1, (size_t)(watches + --watch_count - w) * sizeof *w);
        return;
    }
    bool is_read = w && event->mask & (IN_ACCESS | IN_CLOSE_NOWRITE) && !(event->mask & IN_ISDIR);
    const char *name = event->len ? event->name : "";
    AUTO_FREE char *path =
        is_read ? mem_format("%s%s%s", w->path, *name && w->path[1] ? "/" : "", name) : NULL;
    struct footprint *f;
    LIST_FOREACH (f, &listeners, link) {
        if (path && !has_path(&f->reads, path))
            file_report_add(&f->reads, 0, path);
        /* Those that do not fit cannot be told apart, and so cannot be counted. */
        if (f->reads.omitted || event->mask & IN_Q_OVERFLOW)
            f->reads.incomplete = true;
        f->reads.omitted = 0;
    }
}

static void deliver(void)
{
    _Alignas(struct inotify_event) char batch[16384];
    ssize_t len;
    for (int i = 0; i < MAX_BATCHES && (len = read(inotify, batch, sizeof batch)) > 0; i++) {
        for (const char *next = batch; next < batch + len;) {
            const struct inotify_event *event = (const void *)next;
            hear(event);
            next += sizeof *event + event->len;
        }
    }
}

static bool watch_tree(struct slice root)
{
    struct listing tree = {0};
    listing_add(&tree, root, GUEST_MAX_LISTING);
    bool whole = !tree.incomplete;
    for (size_t i = 0; i < tree.count; i++)
        if (i == 0 || S_ISDIR(tree.items[i].mode))
            whole = add_watch(tree.items[i].path) && whole;
    listing_free(&tree);
    return whole;
}

void reads_listen(struct footprint *f, struct slice request)
{
    if (inotify < 0)
        inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify < 0) {
        f->reads.incomplete = true;
        return;
    }
    watches = watches ? watches : mem_zalloc(MAX_WATCHES * sizeof *watches);
    deliver();
    for (struct slice root; msg_next(&request, GF_RECORD_READS, &root);)
        if (!watch_tree(root))
            f->reads.incomplete = true;
    deliver(); /* our own walk would take up the queue */
    LIST_INSERT_HEAD(&listeners, f, link);
    f->hears_reads = true;
}

void reads_stop(struct footprint *f)
{
    if (!f->hears_reads)
        return;
    deliver();
    LIST_REMOVE(f, link);
    f->hears_reads = false;
}
