/* No layer reaches outside its draft or changes a file that the draft shares. Works in TMPDIR. */
#include "fuzz.h"
#include "yard.h"

#include "base/dir.h"
#include "base/fd.h"
#include "image/layer.h"
#include "wire/tar_format.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Otherwise nearly every mutation of a header would stop at its checksum. */
static int store_repaired(struct slice input)
{
    int fd = memfd_create("layer", MFD_CLOEXEC);
    for (struct slice block; slice_take(&input, TAR_BLOCK, &block);) {
        struct tar_header h;
        memcpy(&h, block.ptr, sizeof h);
        if (h.magic[0] == TAR_MAGIC[0])
            snprintf(h.checksum, sizeof h.checksum, "%o", (unsigned)tar_checksum(&h));
        must(fd_write_all(fd, &h, sizeof h) == 0);
    }
    must(fd_write_all(fd, input.ptr, input.len) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static void apply(int fd, int draft, bool on_host)
{
    struct store store = {.blobs_fd = yard, .ids = IMAGE_IDS_SINGLE};
    struct layer_target target = {&store, draft, on_host, .entries = 500, .bytes = MIB(1)};
    struct inflow_options options = {.what = "", .allowed = &(uint64_t){MIB(1)}};
    struct err e;
    AUTO_INFLOW struct inflow *in = inflow_open(fd, &options, &e);
    AUTO_MEMBERS struct members members = {0};
    if (!in || members_open(&members, in, &e) < 0 || layer_apply(&target, &members, &e) < 0)
        assert(e.kind != &ERR_INTERNAL);
}

static void assert_unchanged(const char *path, const struct stat *before)
{
    struct stat st;
    must(fstatat(yard, path, &st, AT_SYMLINK_NOFOLLOW) == 0);
    assert(st.st_ino == before->st_ino && st.st_mode == before->st_mode &&
           st.st_size == before->st_size &&
           !memcmp(&st.st_mtim, &before->st_mtim, sizeof st.st_mtim));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Root could do harm through a bug. For others this does nothing. */
    setfsuid(NOBODY);
    if (yard < 0)
        free(yard_make());
    struct stat outside, shared;
    AUTO_FD int fd = store_repaired(slice_of(data, size));
    AUTO_FD int draft = dir_make_path(yard, "draft", 0755);
    must(symlinkat("../outside", draft, "planted") == 0 &&
         linkat(yard, "outside/f", draft, "shared", 0) == 0 &&
         fstatat(yard, "outside", &outside, 0) == 0 && fstatat(yard, "outside/f", &shared, 0) == 0);
    apply(fd, draft, size % 2);
    must(dir_remove_tree(yard, "draft") == 0);
    assert_unchanged("outside", &outside);
    assert_unchanged("outside/f", &shared);
    AUTO_DIR DIR *listing = dir_list(yard);
    for (const char *name; (name = dir_next(listing));)
        assert(strcmp(name, "outside") == 0);
    setfsuid(geteuid());
    return 0;
}
