#include "image/ext4/ext4.h"

#include "base/clock.h"
#include "base/mem.h"
#include "image/ext4/blocks.h"

#include <stdlib.h>
#include <string.h>

struct ext4 {
    struct blocks blocks;
    ext2_filsys fs;
    ext2fs_inode_bitmap listed;
    struct ext4_limits limits;
    uint64_t names;
};

void ext4_drop(struct ext4 **disk)
{
    struct ext4 *d = *disk;
    if (!d)
        return;
    if (d->listed)
        ext2fs_free_inode_bitmap(d->listed);
    if (d->fs)
        ext2fs_free(d->fs);
    free(d->blocks.copies);
    mem_drop(disk);
}

static int recover(struct ext4 *d, struct err *e)
{
    if (!ext2fs_has_feature_journal_needs_recovery(d->fs->super))
        return 0;
    if (journal_read(&d->blocks, d->fs, e) < 0)
        return -1;
    ext2fs_free(d->fs);
    d->fs = NULL;
    return blocks_open(&d->blocks, &d->fs, e);
}

struct ext4 *ext4_open(int fd, struct ext4_limits limits, struct err *e)
{
    struct stat st;
    if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode)) {
        blocks_damaged("it is no file", e);
        return NULL;
    }
    AUTO_EXT4 struct ext4 *d = mem_zalloc(sizeof *d);
    d->limits = limits;
    d->blocks = (struct blocks){
        .fd = fd, .size = (uint64_t)st.st_size, .deadline = clock_steady_ms() + limits.ms};
    if (blocks_open(&d->blocks, &d->fs, e) < 0 || recover(d, e) < 0)
        return NULL;
    d->fs->default_bitmap_type = EXT2FS_BMAP64_RBTREE;
    errcode_t code = ext2fs_allocate_inode_bitmap(d->fs, "listed", &d->listed);
    if (code) {
        blocks_failed(code, e);
        return NULL;
    }
    struct ext4 *opened = d;
    d = NULL;
    return opened;
}

static int read_inode(struct ext4 *d, ino_t ino, struct ext2_inode_large *out, struct err *e)
{
    *out = (struct ext2_inode_large){0};
    if (ino != EXT4_TOP && ino < EXT2_FIRST_INODE(d->fs->super))
        return blocks_damaged("a name leads to a reserved inode", e);
    errcode_t code = ext2fs_read_inode_full(d->fs, (ext2_ino_t)ino, EXT2_INODE(out), sizeof *out);
    if (code)
        return blocks_failed(code, e);
    if (out->i_links_count == 0)
        return blocks_damaged("a name leads to a file that was deleted", e);
    if (out->i_flags & (EXT4_INLINE_DATA_FL | EXT4_ENCRYPT_FL) || EXT2_I_SIZE(out) > INT64_MAX)
        return blocks_damaged("a file has impossible flags, or an impossible size", e);
    return 0;
}

static unsigned owner(uint32_t id)
{
    return id > TRAITS_MAX_ID ? TRAITS_NOBODY : id;
}

static struct timespec modified(const struct ext2_inode_large *inode)
{
    size_t size = (size_t)EXT2_GOOD_OLD_INODE_SIZE + inode->i_extra_isize;
    uint32_t extra = inode_includes(size, i_mtime_extra) ? inode->i_mtime_extra : 0;
    return (struct timespec){(int32_t)inode->i_mtime + ((int64_t)(extra & EXT4_EPOCH_MASK) << 32),
                             (long)min_u64(extra >> EXT4_EPOCH_BITS, 999999999)};
}

int ext4_stat(struct ext4 *disk, ino_t ino, struct stat *out, struct err *e)
{
    struct ext2_inode_large inode;
    if (read_inode(disk, ino, &inode, e) < 0)
        return -1;
    *out = (struct stat){
        .st_ino = ino,
        .st_mode = inode.i_mode,
        .st_nlink = inode.i_links_count,
        .st_uid = owner(inode.i_uid | (uint32_t)inode.osd2.linux2.l_i_uid_high << 16),
        .st_gid = owner(inode.i_gid | (uint32_t)inode.osd2.linux2.l_i_gid_high << 16),
        .st_size = (off_t)EXT2_I_SIZE(&inode),
        .st_mtim = modified(&inode),
    };
    return 0;
}

struct collecting {
    struct ext4 *disk;
    struct listing *listing;
    struct err *e;
    int status;
};

static int add_name(struct collecting *c, struct slice name, ino_t ino)
{
    if (++c->disk->names > c->disk->limits.names)
        return err_set(c->e, &ERR_TOO_LARGE, "the microVM's disk has more than %ju names",
                       (uintmax_t)c->disk->limits.names);
    if (slice_equals(name, ".") || slice_equals(name, ".."))
        return 0;
    if (!name.len || memchr(name.ptr, '/', name.len) || memchr(name.ptr, '\0', name.len))
        return blocks_damaged("a directory has an impossible name", c->e);
    listing_add(c->listing, name, ino);
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libext2fs gives the type
static int collect(struct ext2_dir_entry *entry, int offset, int size, char *block, void *context)
{
    (void)offset, (void)size, (void)block;
    struct collecting *c = context;
    c->status =
        add_name(c, slice_of(entry->name, (size_t)ext2fs_dirent_name_len(entry)), entry->inode);
    return c->status < 0 ? DIRENT_ABORT : 0;
}

int ext4_list(struct ext4 *disk, ino_t dir, struct listing *out, struct err *e)
{
    struct ext2_inode_large inode;
    if (read_inode(disk, dir, &inode, e) < 0)
        return -1;
    if (ext2fs_mark_inode_bitmap2(disk->listed, (ext2_ino_t)dir))
        return blocks_damaged("a directory has two names", e);
    struct collecting c = {disk, out, e, 0};
    errcode_t code = ext2fs_dir_iterate(disk->fs, (ext2_ino_t)dir, 0, NULL, collect, &c);
    if (c.status < 0 || code)
        return c.status < 0 ? -1 : blocks_failed(code, e);
    return listing_sort(out) ? 0 : blocks_damaged("a directory has one name twice", e);
}

struct visiting {
    xattr_visitor *visit;
    void *context;
};

// NOLINTNEXTLINE(readability-non-const-parameter): libext2fs gives the type
static int pass_xattr_on(char *name, char *value, size_t len, void *context)
{
    const struct visiting *v = context;
    v->visit(v->context, name, slice_of(value, len));
    return 0;
}

int ext4_visit_xattrs(struct ext4 *disk, ino_t ino, xattr_visitor *visit, void *context,
                      struct err *e)
{
    struct ext2_xattr_handle *handle = NULL;
    errcode_t code = ext2fs_xattrs_open(disk->fs, (ext2_ino_t)ino, &handle);
    if (code)
        return code == EXT2_ET_MISSING_EA_FEATURE ? 0 : blocks_failed(code, e);
    code = ext2fs_xattrs_read(handle)
               ?: ext2fs_xattrs_iterate(handle, pass_xattr_on, &(struct visiting){visit, context});
    ext2fs_xattrs_close(&handle);
    return code ? blocks_failed(code, e) : 0;
}

ssize_t ext4_read(struct ext4 *disk, ino_t ino, uint64_t offset, void *out, size_t len,
                  struct err *e)
{
    struct ext2_inode_large inode;
    if (read_inode(disk, ino, &inode, e) < 0)
        return -1;
    uint64_t size = EXT2_I_SIZE(&inode);
    if (offset >= size)
        return 0;
    len = min_u64(min_u64(len, size - offset), INT32_MAX);
    if (LINUX_S_ISLNK(inode.i_mode) && size < sizeof inode.i_block) {
        memcpy(out, (const char *)inode.i_block + offset, len);
        return (ssize_t)len;
    }
    ext2_file_t file;
    errcode_t code = ext2fs_file_open2(disk->fs, (ext2_ino_t)ino, EXT2_INODE(&inode), 0, &file);
    if (code)
        return blocks_failed(code, e);
    unsigned got = 0;
    code = ext2fs_file_llseek(file, offset, EXT2_SEEK_SET, NULL)
               ?: ext2fs_file_read(file, out, (unsigned)len, &got);
    ext2fs_file_close(file);
    return code || got != len ? blocks_failed(code ?: EXT2_ET_SHORT_READ, e) : (ssize_t)len;
}
