/* The journal's format is jbd2's, which libext2fs does not read. Its checksums are not compared: a
 * transaction counts once its commit block is there, which a kernel writes only after the rest, and
 * libext2fs checks the sums of the blocks themselves. */
#include "image/ext4/blocks.h"

#include "base/buf.h"
#include "base/mem.h"

#include <stdlib.h>

enum block_type { DESCRIPTOR = 1, COMMIT, SUPER_V1, SUPER_V2, REVOKE };
enum { HAS_REVOKE = 1, HAS_64BIT = 2, HAS_SUMS_V2 = 8, HAS_SUMS_V3 = 16 };
enum { TAG_ESCAPED = 1, TAG_SAME_UUID = 2, TAG_LAST = 8 };
enum { UUID_BYTES = 16, SUM_BYTES = 4, REVOKE_HEADER = 16, MAX_RECORDS = 4 * 1000 * 1000 };

struct record {
    struct block_copy copy;
    uint32_t transaction, order;
    bool revokes; /* the copies of this transaction and of earlier ones */
};

struct scan {
    struct blocks *blocks;
    ext2_filsys fs;
    struct ext2_inode inode;
    uint64_t features;
    uint64_t first, end, next, left; /* the log is a ring of blocks */
    uint32_t transaction;            /* counted from the oldest */
    struct buf records;
    uint8_t block[4096];
};

/* Big-endian, and 0 beyond the end. */
static uint64_t take(struct slice *in, size_t width)
{
    uint64_t value = 0;
    slice_take_uint(in, width, &value);
    return value;
}

static void skip(struct slice *in, size_t len)
{
    slice_take(in, min_u64(len, in->len), &(struct slice){0});
}

static int locate(struct scan *s, uint64_t index, uint64_t *at, struct err *e)
{
    blk64_t found = 0;
    errcode_t code =
        ext2fs_bmap2(s->fs, s->fs->super->s_journal_inum, &s->inode, NULL, 0, index, NULL, &found);
    if (code)
        return blocks_failed(code, e);
    *at = found;
    return found && found < ext2fs_blocks_count(s->fs->super)
               ? 0
               : blocks_damaged("a part of its journal is missing", e);
}

static int advance(struct scan *s, uint64_t *at, struct err *e)
{
    if (s->left-- == 0)
        return blocks_damaged("its journal has no end", e);
    uint64_t index = s->next++;
    if (s->next == s->end)
        s->next = s->first;
    return locate(s, index, at, e);
}

/* Returns the block's type, or 0 if it has none. `rest` starts at its transaction's number. */
static int load(struct scan *s, uint64_t at, struct slice *rest, struct err *e)
{
    uint32_t size = s->blocks->block_size;
    errcode_t code = blocks_read(s->blocks, at * size, s->block, size);
    if (code)
        return blocks_failed(code, e);
    *rest = slice_of(s->block, size);
    uint64_t magic = take(rest, 4), type = take(rest, 4);
    return magic == JOURNAL_MAGIC && type <= REVOKE ? (int)type : 0;
}

static int add_record(struct scan *s, struct block_copy copy, bool revokes, struct err *e)
{
    struct record record = {copy, s->transaction, (uint32_t)(s->records.len / sizeof record),
                            revokes};
    return buf_append(&s->records, &record, sizeof record)
               ? 0
               : err_set(e, &ERR_TOO_LARGE, "the journal of the microVM's disk is too long");
}

static int read_descriptor(struct scan *s, struct slice tags, struct err *e)
{
    bool is_v3 = s->features & HAS_SUMS_V3, is_wide = s->features & HAS_64BIT;
    size_t tag_size = is_v3 ? 16 : 8 + (is_wide ? 4 : 0) + (s->features & HAS_SUMS_V2 ? 2 : 0);
    if (s->features & (HAS_SUMS_V2 | HAS_SUMS_V3))
        tags.len -= SUM_BYTES;
    uint64_t flags = 0;
    for (struct slice tag; !(flags & TAG_LAST) && slice_take(&tags, tag_size, &tag);) {
        struct block_copy copy = {.block = take(&tag, 4)};
        /* In every version, the flags end the second word. */
        flags = take(&tag, 4) & UINT16_MAX;
        copy.block |= is_wide ? take(&tag, 4) << 32 : 0;
        copy.is_escaped = flags & TAG_ESCAPED;
        if (!(flags & TAG_SAME_UUID))
            skip(&tags, UUID_BYTES);
        if (advance(s, &copy.at, e) < 0 || add_record(s, copy, false, e) < 0)
            return -1;
    }
    return 0;
}

static int read_revocations(struct scan *s, struct slice rest, struct err *e)
{
    uint64_t used = take(&rest, 4);
    struct slice list;
    if (used < REVOKE_HEADER || !slice_take(&rest, used - REVOKE_HEADER, &list))
        return blocks_damaged("a block of its journal has an impossible length", e);
    for (uint64_t block; slice_take_uint(&list, s->features & HAS_64BIT ? 8 : 4, &block);)
        if (add_record(s, (struct block_copy){.block = block}, true, e) < 0)
            return -1;
    return 0;
}

/* Leaves the records of whole transactions. */
static int read_log(struct scan *s, uint32_t oldest, struct err *e)
{
    size_t committed = 0;
    while (s->left) {
        uint64_t at = 0;
        struct slice rest = {0};
        int type = advance(s, &at, e) < 0 ? -1 : load(s, at, &rest, e);
        if (type < 0)
            return -1;
        if ((type != DESCRIPTOR && type != COMMIT && type != REVOKE) ||
            take(&rest, 4) != (uint32_t)(oldest + s->transaction))
            break;
        if ((type == DESCRIPTOR && read_descriptor(s, rest, e) < 0) ||
            (type == REVOKE && read_revocations(s, rest, e) < 0))
            return -1;
        if (type == COMMIT) {
            committed = s->records.len;
            s->transaction++;
        }
    }
    s->records.len = committed;
    return 0;
}

static int read_all(struct scan *s, struct err *e)
{
    errcode_t code = ext2fs_read_inode(s->fs, s->fs->super->s_journal_inum, &s->inode);
    if (code)
        return blocks_failed(code, e);
    uint64_t at = 0;
    struct slice super = {0};
    int type = locate(s, 0, &at, e) < 0 ? -1 : load(s, at, &super, e);
    if (type < 0)
        return -1;
    skip(&super, 4);
    uint64_t block_size = take(&super, 4);
    s->end = take(&super, 4);
    s->first = take(&super, 4);
    uint32_t oldest = (uint32_t)take(&super, 4);
    s->next = take(&super, 4);
    skip(&super, 8);
    s->features = take(&super, 4);
    if (type != SUPER_V2 || block_size != s->blocks->block_size ||
        s->end > ext2fs_blocks_count(s->fs->super) || s->first == 0 || s->first >= s->end ||
        s->next >= s->end || (s->next && s->next < s->first))
        return blocks_damaged("its journal's superblock is impossible", e);
    if (s->features & ~(uint64_t)(HAS_REVOKE | HAS_64BIT | HAS_SUMS_V2 | HAS_SUMS_V3))
        return blocks_damaged("its journal has features that hutch did not give it", e);
    s->left = s->next ? s->end - s->first : 0;
    return read_log(s, oldest, e);
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* So that the last record of a block is the one that decides. */
static int by_block_and_age(const void *x, const void *y)
{
    const struct record *a = x, *b = y;
    return compare(a->copy.block, b->copy.block)     ?:
           compare(a->transaction, b->transaction) ?:
           compare(a->revokes, b->revokes)         ?: compare(a->order, b->order);
}

int journal_read(struct blocks *b, ext2_filsys fs, struct err *e)
{
    struct scan s = {.blocks = b, .fs = fs, .records.max = MAX_RECORDS * sizeof(struct record)};
    int status = read_all(&s, e);
    struct record *records = (struct record *)s.records.data;
    size_t count = status < 0 ? 0 : s.records.len / sizeof *records;
    if (count) {
        qsort(records, count, sizeof *records, by_block_and_age);
        b->copies = mem_resize(NULL, count, sizeof *b->copies);
    }
    for (size_t i = 0; i < count; i++)
        if (!records[i].revokes &&
            (i + 1 == count || records[i + 1].copy.block != records[i].copy.block))
            b->copies[b->copy_count++] = records[i].copy;
    buf_free(&s.records);
    return status;
}
