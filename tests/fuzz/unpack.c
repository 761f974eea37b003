/* No archive changes anything outside its destination, and each has the same outcome whole and in
 * pieces. Works in TMPDIR, which `run` makes and removes. */
#include "fuzz.h"
#include "yard.h"

#include "base/dir.h"
#include "base/fd.h"
#include "tree/unpack.h"
#include "wire/tar_format.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

static int watcher = -1;

static void prepare_yard(void)
{
    AUTO_FREE char *path = yard_make();
    watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    static const char *const watched[] = {"outside", "outside/f"};
    for (size_t i = 0; i < ARRAY_LEN(watched); i++) {
        AUTO_FREE char *name = mem_format("%s/%s", path, watched[i]);
        must(inotify_add_watch(watcher, name, IN_ALL_EVENTS) >= 0);
    }
}

/* Otherwise nearly every mutation of a header would stop at its checksum. */
static void repair_checksums(uint8_t *bytes, size_t size)
{
    for (size_t at = 0; size - at >= TAR_BLOCK; at += TAR_BLOCK) {
        struct tar_header *h = (struct tar_header *)(bytes + at);
        if (h->magic[0] == TAR_MAGIC[0])
            snprintf(h->checksum, sizeof h->checksum, "%o", (unsigned)tar_checksum(h));
    }
}

static struct err unpack_in_pieces(struct slice input, size_t piece)
{
    AUTO_FD int fd = dir_make_path(yard, "destination", 0755);
    must(fd >= 0 && symlinkat("../outside", fd, "planted") == 0);
    struct unpack *u = unpack_new(fd);
    struct err e = {0};
    for (struct slice part; input.len && !e.kind;) {
        slice_take(&input, min_u64(input.len, piece), &part);
        unpack_write(u, part, &e);
    }
    int result = unpack_finish(u, &e);
    assert((result < 0) == (e.kind != NULL) && e.kind != &ERR_INTERNAL);
    unpack_free(u);
    must(dir_remove_tree(yard, "destination") == 0);
    return e;
}

static void assert_nothing_escaped(void)
{
    char event[512];
    ssize_t event_len = read(watcher, event, sizeof event);
    assert(event_len < 0);
    AUTO_DIR DIR *listing = dir_list(yard);
    for (const char *name; (name = dir_next(listing));)
        assert(strcmp(name, "outside") == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Root would ignore modes, and could do harm through a bug. For others this does nothing. */
    setfsuid(NOBODY);
    if (yard < 0)
        prepare_yard();
    AUTO_BUF struct buf archive = {.max = size};
    buf_append(&archive, data, size);
    repair_checksums(archive.data, archive.len);
    struct err whole = unpack_in_pieces(buf_slice(&archive), SIZE_MAX);
    struct err pieces = unpack_in_pieces(buf_slice(&archive), fuzz_piece_size(buf_slice(&archive)));
    assert(whole.kind == pieces.kind && strcmp(whole.cause, pieces.cause) == 0);
    assert_nothing_escaped();
    setfsuid(geteuid());
    return 0;
}
