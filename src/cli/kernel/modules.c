/* Choosing a microVM's modules. A package has no modules.dep, so each is asked what it needs. */
#include "cli/kernel/kernel.h"

#include "base/fd.h"
#include "base/mem.h"

#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

/* No box starts without these, whether they are modules or built in. */
static const char *const NEEDED[] = {"virtio_mmio", "virtio_console", "virtio_blk",
                                     "squashfs",    "overlay",        "ext4"};
/* The others ask for this by an alias, which only modprobe would follow. */
static const char *const FIRST[] = {"crc32c_generic"};
/* For the door's redirect, without which it listens on each port. */
static const char *const USEFUL[] = {"nf_tables", "nft_chain_nat", "nft_ct", "nft_redir"};

enum { MAX_MODULE = 64 * 1024 * 1024, MAX_DEPTH = 16 };

struct module {
    char *name, *path;
    bool taken;
};

struct shelf {
    const char *release;
    int to_fd;
    struct module *modules;
    size_t count, taken;
    struct buf built_in; /* modules.builtin, if there is one */
};

static void use_underscores(char *text)
{
    while ((text = strchr(text, '-')))
        *text = '_';
}

static void note_file(struct shelf *shelf, const FTSENT *file)
{
    const char *ending = strstr(file->fts_name, ".ko");
    if (strcmp(file->fts_name, "modules.builtin") == 0)
        file_read(AT_FDCWD, file->fts_path, &shelf->built_in);
    if (!ending || (ending[3] && ending[3] != '.'))
        return;
    char *name = slice_dup(slice_of(file->fts_name, (size_t)(ending - file->fts_name)));
    use_underscores(name);
    shelf->modules = mem_resize(shelf->modules, shelf->count + 1, sizeof *shelf->modules);
    shelf->modules[shelf->count++] = (struct module){name, mem_strdup(file->fts_path), false};
}

static int fill(struct shelf *shelf, const char *from, struct err *e)
{
    FTS *tree =
        fts_open((char *[]){(char *)from, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return err_file(e, "cannot read %s", from);
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info == FTS_F)
            note_file(shelf, entry);
    fts_close(tree);
    buf_str(&shelf->built_in);
    if (shelf->built_in.len)
        use_underscores((char *)shelf->built_in.data);
    return 0;
}

static struct slice info_value(struct slice info, const char *key)
{
    for (struct slice entry, name; info.len;) {
        slice_split(&info, '\0', &entry);
        if (slice_split(&entry, '=', &name) && slice_equals(name, key))
            return entry;
    }
    return slice_str("");
}

static int read_module(const struct shelf *shelf, const struct module *module, struct buf *out,
                       struct err *e)
{
    AUTO_BUF struct buf stored = {.max = MAX_MODULE};
    if (file_read(AT_FDCWD, module->path, &stored) < 0)
        return err_file(e, "cannot read %s", module->path);
    int unpacked = kernel_decompress(buf_slice(&stored), out, e);
    if (unpacked < 0 && e->kind == &ERR_UNSUPPORTED)
        return -1;
    if (unpacked == 0)
        buf_append(out, stored.data, stored.len);
    struct slice magic = info_value(kernel_elf_section(buf_slice(out), ".modinfo"), "vermagic");
    struct slice release;
    slice_split(&magic, ' ', &release);
    if (unpacked >= 0 && slice_equals(release, shelf->release))
        return 0;
    if (unpacked < 0 || !release.len)
        err_set(e, &ERR_INVALID, "%s is not a kernel module", module->path);
    else
        err_set(e, &ERR_INVALID, "the module %s is for Linux %.*s, and the kernel is %s",
                module->name, (int)min_u64(release.len, 64), release.ptr, shelf->release);
    return err_remedy(e, "Give --modules this kernel's own, such as /lib/modules/%s.",
                      shelf->release);
}

/* Returns 1 if it is, or was, taken with all that it depends on, and 0 if there is no such file. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static int take(struct shelf *shelf, const char *name, int depth, struct err *e)
{
    struct module *module = NULL;
    for (size_t i = 0; !module && i < shelf->count; i++)
        if (strcmp(shelf->modules[i].name, name) == 0)
            module = &shelf->modules[i];
    if (!module || module->taken || depth == MAX_DEPTH)
        return module && module->taken;
    module->taken = true;
    AUTO_BUF struct buf file = {.max = MAX_MODULE};
    if (read_module(shelf, module, &file, e) < 0)
        return -1;
    struct slice rest = info_value(kernel_elf_section(buf_slice(&file), ".modinfo"), "depends");
    for (struct slice word; rest.len;) {
        slice_split(&rest, ',', &word);
        AUTO_FREE char *other = slice_dup(word);
        use_underscores(other);
        int status = take(shelf, other, depth + 1, e);
        if (status < 0)
            return -1;
        if (status == 0) {
            err_set(e, &ERR_INVALID, "the module %s needs %.100s, which is missing", name, other);
            return err_remedy(e, "Give --modules a directory that has all of the kernel's.");
        }
    }
    AUTO_FREE char *numbered = mem_format("%03zu-%s.ko", ++shelf->taken, name);
    if (file_create(shelf->to_fd, numbered, 0444, buf_slice(&file)) < 0)
        return err_sys(e, "write the module %s", name);
    return 1;
}

static int take_needed(struct shelf *shelf, const char *name, struct err *e)
{
    int status = take(shelf, name, 0, e);
    AUTO_FREE char *line = mem_format("/%s.ko\n", name);
    /* Without that list, only a boot can tell. */
    bool may_be_built_in =
        shelf->built_in.len ? strstr(buf_str(&shelf->built_in), line) != NULL : shelf->count > 0;
    if (status != 0 || may_be_built_in)
        return status;
    err_set(e, &ERR_INVALID, "a microVM needs %s, which is neither built in nor among the modules",
            name);
    return err_remedy(e, "Name the kernel's modules with --modules, or use another kernel.");
}

int kernel_modules_gather(const char *from, const char *release, int to_fd, struct err *e)
{
    struct shelf shelf = {release, to_fd, .built_in.max = MIB(4)};
    int status = fill(&shelf, from, e);
    for (size_t i = 0; status >= 0 && i < ARRAY_LEN(FIRST); i++)
        status = take(&shelf, FIRST[i], 0, e);
    for (size_t i = 0; status >= 0 && i < ARRAY_LEN(NEEDED); i++)
        status = take_needed(&shelf, NEEDED[i], e);
    for (size_t i = 0; status >= 0 && i < ARRAY_LEN(USEFUL); i++)
        status = take(&shelf, USEFUL[i], 0, e);
    for (size_t i = 0; i < shelf.count; i++) {
        free(shelf.modules[i].name);
        free(shelf.modules[i].path);
    }
    free(shelf.modules);
    buf_free(&shelf.built_in);
    return status < 0 ? -1 : 0;
}
