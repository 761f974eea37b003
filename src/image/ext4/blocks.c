#include "image/ext4/blocks.h"

#include "base/clock.h"
#include "base/mem.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    KNOWN_FEATURES = EXT2_FEATURE_INCOMPAT_FILETYPE | EXT3_FEATURE_INCOMPAT_RECOVER |
                     EXT2_FEATURE_INCOMPAT_META_BG | EXT3_FEATURE_INCOMPAT_EXTENTS |
                     EXT4_FEATURE_INCOMPAT_64BIT | EXT4_FEATURE_INCOMPAT_FLEX_BG |
                     EXT4_FEATURE_INCOMPAT_CSUM_SEED | EXT4_FEATURE_INCOMPAT_LARGEDIR,
    LARGEST_BLOCK_LOG = 2, /* 4 KiB */
    SMALLEST_GROUP = 256,  /* blocks */
};

static struct blocks *opening; /* libext2fs passes only a name to a manager */

int blocks_damaged(const char *how, struct err *e)
{
    return err_set(e, &ERR_BAD_DISK, "the microVM's disk is damaged: %s", how);
}

int blocks_failed(errcode_t code, struct err *e)
{
    if (code == ETIMEDOUT)
        return err_set(e, &ERR_TOO_LARGE, "the microVM's disk takes too long to read");
    if (code == EIO)
        return err_set(e, &ERR_IO, "cannot read the microVM's disk: %s", strerror(EIO));
    initialize_ext2_error_table();
    return blocks_damaged(error_message(code), e);
}

static int has_block(const void *block, const void *copy)
{
    uint64_t a = *(const uint64_t *)block, b = ((const struct block_copy *)copy)->block;
    return (a > b) - (a < b);
}

errcode_t blocks_read(const struct blocks *b, uint64_t offset, void *out, size_t len)
{
    if (clock_steady_ms() > b->deadline)
        return ETIMEDOUT;
    if (offset > b->size || len > b->size - offset)
        return EXT2_ET_SHORT_READ;
    for (uint8_t *next = out; len;) {
        size_t part = len;
        const struct block_copy *copy = NULL;
        uint64_t within = 0;
        if (b->copy_count) {
            uint64_t block = offset / b->block_size;
            within = offset % b->block_size;
            part = min_u64(len, b->block_size - within);
            copy = bsearch(&block, b->copies, b->copy_count, sizeof *copy, has_block);
        }
        uint64_t from = copy ? copy->at * b->block_size + within : offset;
        ssize_t n = pread(b->fd, next, part, (off_t)from);
        if (n != (ssize_t)part)
            return n < 0 ? EIO : EXT2_ET_SHORT_READ;
        if (copy && copy->is_escaped && within == 0)
            memcpy(next, &(uint32_t){htobe32(JOURNAL_MAGIC)}, min_u64(part, sizeof(uint32_t)));
        next += part;
        offset += part;
        len -= part;
    }
    return 0;
}

/* A negative count is of bytes. */
static errcode_t channel_read64(io_channel channel, unsigned long long block, int count, void *out)
{
    const struct blocks *b = channel->private_data;
    uint64_t unit = (uint64_t)channel->block_size;
    size_t len = count < 0 ? (size_t)(-(int64_t)count) : (size_t)count * unit;
    return block > b->size / unit ? EXT2_ET_SHORT_READ : blocks_read(b, block * unit, out, len);
}

static errcode_t channel_read(io_channel channel, unsigned long block, int count, void *out)
{
    return channel_read64(channel, block, count, out);
}

static errcode_t channel_write(io_channel channel, unsigned long block, int count, const void *in)
{
    (void)channel, (void)block, (void)count, (void)in;
    return EXT2_ET_RO_FILSYS;
}

static errcode_t channel_resize(io_channel channel, int block_size)
{
    channel->block_size = block_size;
    return 0;
}

static errcode_t channel_flush(io_channel channel)
{
    (void)channel;
    return 0;
}

static errcode_t channel_close(io_channel channel)
{
    if (--channel->refcount == 0)
        free(channel);
    return 0;
}

static errcode_t channel_open(const char *name, int flags, io_channel *out);

static struct struct_io_manager manager = {
    .magic = EXT2_ET_MAGIC_IO_MANAGER,
    .name = "hutch",
    .open = channel_open,
    .close = channel_close,
    .set_blksize = channel_resize,
    .read_blk = channel_read,
    .read_blk64 = channel_read64,
    .write_blk = channel_write,
    .flush = channel_flush,
};

static errcode_t channel_open(const char *name, int flags, io_channel *out)
{
    (void)name, (void)flags;
    *out = mem_zalloc(sizeof **out);
    **out = (struct struct_io_channel){.magic = EXT2_ET_MAGIC_IO_CHANNEL,
                                       .manager = &manager,
                                       .block_size = EXT2_MIN_BLOCK_SIZE,
                                       .refcount = 1,
                                       .private_data = opening};
    return 0;
}

/* Before libext2fs allocates by these numbers, or runs code that no disk of ours needs. */
static int check_superblock(struct blocks *b, struct err *e)
{
    struct ext2_super_block super;
    errcode_t code = blocks_read(b, SUPERBLOCK_OFFSET, &super, sizeof super);
    if (code)
        return blocks_failed(code, e);
    if (super.s_magic != EXT2_SUPER_MAGIC)
        return blocks_damaged("it has no ext4 file system", e);
    if (super.s_feature_incompat & ~(uint32_t)KNOWN_FEATURES || ext2fs_has_feature_bigalloc(&super))
        return blocks_damaged("it has features that hutch did not give it", e);
    if (super.s_log_block_size > LARGEST_BLOCK_LOG || super.s_blocks_per_group < SMALLEST_GROUP ||
        super.s_desc_size > EXT2_MIN_BLOCK_SIZE)
        return blocks_damaged("its layout is impossible", e);
    uint32_t block_size = (uint32_t)EXT2_BLOCK_SIZE(&super);
    if (b->copy_count && block_size != b->block_size)
        return blocks_damaged("its journal changes the size of a block", e);
    b->block_size = block_size;
    if (ext2fs_blocks_count(&super) > b->size / block_size)
        return blocks_damaged("it is cut short", e);
    return 0;
}

int blocks_open(struct blocks *b, ext2_filsys *out, struct err *e)
{
    if (check_superblock(b, e) < 0)
        return -1;
    /* A kernel writes the superblock in place while it changes it, and mends that by the journal.
     */
    int flags = EXT2_FLAG_64BITS | (b->copy_count ? 0 : EXT2_FLAG_IGNORE_CSUM_ERRORS);
    opening = b;
    errcode_t code = ext2fs_open2("disk", NULL, flags, 0, 0, &manager, out);
    opening = NULL;
    if (code)
        return blocks_failed(code, e);
    (*out)->flags &= ~EXT2_FLAG_IGNORE_CSUM_ERRORS;
    return 0;
}
