/* A report that is accepted has only clean, distinct paths, and nothing else that a project or a
 * box writes trips its parser. Works in TMPDIR, which `run` makes and removes. */
#include "fuzz.h"

#include "base/dir.h"
#include "base/fd.h"
#include "cli/project/hidden.h"
#include "cli/project/report.h"
#include "tree/project/gitignore.h"
#include "wire/tar_format.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* Otherwise nearly every mutation of a header would stop at its checksum. */
static void repair_checksums(uint8_t *bytes, size_t size)
{
    for (size_t at = 0; size - at >= TAR_BLOCK; at += TAR_BLOCK) {
        struct tar_header *h = (struct tar_header *)(bytes + at);
        if (h->magic[0] == TAR_MAGIC[0])
            snprintf(h->checksum, sizeof h->checksum, "%o", (unsigned)tar_checksum(h));
    }
}

static void read_report(struct slice input)
{
    assert(getenv("TMPDIR"));
    AUTO_FREE char *path = mem_format("%s/staging-XXXXXX", getenv("TMPDIR"));
    AUTO_FD int fd = mkdtemp(path) ? dir_open(AT_FDCWD, path) : -1;
    assert(fd >= 0);
    struct report r = {0};
    struct err e = {0};
    report_begin(&r, fd);
    size_t piece = fuzz_piece_size(input);
    int status = 0;
    for (struct slice part; input.len && status == 0;) {
        slice_take(&input, min_u64(input.len, piece), &part);
        status = report_write(&r, part, &e);
    }
    bool accepted = status == 0 && report_finish(&r, &e) == 0;
    for (size_t i = 0; accepted && i < r.files.count; i++) {
        const struct manifest_entry *entry = &r.files.entries[i];
        assert(entry->kind == ENTRY_WITHHELD || project_path_is_clean(entry->path));
        assert(i == 0 || strcmp(entry[-1].path, entry->path) < 0);
    }
    report_free(&r);
    dir_remove_tree(AT_FDCWD, path);
}

/* The first line is a path, and the rest a file. */
static void read_text(struct slice input)
{
    struct slice first;
    slice_split(&input, '\n', &first);
    AUTO_FREE char *path = slice_dup(first);
    if (!path)
        return;
    AUTO_GITIGNORE struct gitignore rules = {0};
    AUTO_BUF struct buf out = {.max = MIB(1)};
    gitignore_add(&rules, 0, input);
    gitignore_matches(&rules, path, input.len % 2);
    gitignore_rebase(input, "a/b", &out);
    hidden_file(path, input);
    hidden_scrub_url(&out, path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    manifest_parse(slice_of(data, size), &manifest, &(struct err){0});
    read_text(slice_of(data, size));
    if (size < TAR_BLOCK)
        return 0;
    AUTO_FREE uint8_t *copy = memcpy(mem_zalloc(size), data, size);
    repair_checksums(copy, size);
    read_report(slice_of(copy, size));
    return 0;
}
