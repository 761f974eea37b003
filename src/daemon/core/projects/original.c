#include "daemon/core/projects/original.h"

#include "base/fd.h"
#include "base/mem.h"
#include "daemon/core/projects/baselines.h"
#include "tree/project/content_place.h"
#include "tree/project/manifest.h"
#include "wire/baseline.h"
#include "wire/msg.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct original {
    char *baseline;
    struct manifest_entry entry; /* without its path */
    bool is_placed;
    struct content_place place;
    struct link link;
};

/* The manifest is the daemon's own file, which nothing changes once it is there. */
static int look_up(const char *baseline, const char *path, struct manifest_entry *out,
                   struct err *e)
{
    AUTO_FD int fd = baseline_open_manifest(baseline, e);
    struct stat st;
    if (fd < 0)
        return -1;
    void *bytes = fstat(fd, &st) < 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return err_sys(e, "read the project's manifest");
    *out = manifest_look_up(slice_of(bytes, (size_t)st.st_size), path);
    munmap(bytes, (size_t)st.st_size);
    return 0;
}

struct original *original_open(const char *baseline, const char *path, struct err *e)
{
    struct manifest_entry entry = {0};
    if (look_up(baseline, path, &entry, e) < 0)
        return NULL;
    struct original *o = mem_zalloc(sizeof *o);
    *o = (struct original){.baseline = mem_strdup(baseline), .entry = entry, .link.fd = -1};
    return o;
}

static int damaged(struct err *e)
{
    err_set(e, &ERR_IO, "the copy of this file in HUTCH_HOME is damaged");
    return err_remedy(e, "Compare the box's file with your own.");
}

static int find_place(struct original *o, int index_fd, struct err *e)
{
    struct stat st;
    size_t size = sizeof o->place;
    size_t low = 0, high = fstat(index_fd, &st) < 0 ? 0 : (size_t)st.st_size / size;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (pread(index_fd, &o->place, size, (off_t)(middle * size)) != (ssize_t)size)
            break;
        int order = memcmp(&o->place.digest, &o->entry.digest, DIGEST_SIZE);
        o->is_placed = order == 0;
        if (o->is_placed)
            return 0;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return damaged(e);
}

/* Takes content. */
static json_t *describe(const struct manifest_entry *entry, json_t *content)
{
    static const char *const KINDS[] = {
        [ENTRY_PLAIN] = "file", [ENTRY_EXECUTABLE] = "executable", [ENTRY_LINK] = "link"};
    bool exists = entry_has_content(entry);
    return json_pack("{s:s,s:I,s:o}", "kind", exists ? KINDS[entry->kind] : "absent", "size",
                     (json_int_t)(exists ? entry->size : 0), "base64", content);
}

static int read_content(const struct original *o, int pack_fd, json_t **out, struct err *e)
{
    size_t size = o->entry.size;
    AUTO_FREE uint8_t *bytes = mem_zalloc(size + 1);
    if (pread(pack_fd, bytes, size, (off_t)o->place.offset) != (ssize_t)size)
        return damaged(e);
    struct digest found = digest_of(slice_of(bytes, size));
    if (!digest_equals(&found, &o->entry.digest))
        return damaged(e);
    *out = describe(&o->entry, json_base64(slice_of(bytes, size)));
    return 1;
}

static int ask_for(struct original *o, const char *name, struct task *owner, struct err *e)
{
    AUTO_BUF struct buf fields = {.max = KIB(1)};
    msg_put_str(&fields, LF_HANDLE, o->baseline);
    msg_put_str(&fields, LF_TARGET, name);
    return link_open(&o->link, LAUNCHER_BASELINE, buf_slice(&fields), owner, e);
}

int original_read(struct original *o, struct task *owner, json_t **out, struct err *e)
{
    if (!entry_has_content(&o->entry) || o->entry.size > ORIGINAL_MAX_CONTENT) {
        *out = describe(&o->entry, json_null());
        return 1;
    }
    if (o->link.fd < 0)
        return ask_for(o, BASELINE_INDEX, owner, e);
    struct slice answer = {0};
    AUTO_FDS struct packet_fds fds = {0};
    int heard = link_receive(&o->link, &answer, &fds);
    if (heard == 0)
        return 0;
    link_close(&o->link);
    if (heard > 0 && msg_get_err(answer, e) < 0)
        return -1;
    if (fds.count != 1)
        return err_set(e, &ERR_INTERNAL, "the launcher did not open the project's baseline");
    if (o->is_placed)
        return read_content(o, fds.fd[0], out, e);
    if (find_place(o, fds.fd[0], e) < 0)
        return -1;
    AUTO_FREE char *pack = mem_format(BASELINE_PACK_FORMAT, o->place.pack);
    return ask_for(o, pack, owner, e);
}

void original_free(void *original)
{
    struct original *o = original;
    link_close(&o->link);
    free(o->baseline);
    free(o);
}
