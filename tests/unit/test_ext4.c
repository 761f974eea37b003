#include "support.h"

#include "base/clock.h"
#include "base/fd.h"
#include "image/ext4/ext4.h"

#include <fcntl.h>
#include <stdlib.h>

/* The file `f` has three blocks of "old". Scripts get `change`, and `block N` for its Nth. */
static void prepare(const char *options, const char *script)
{
    AUTO_FREE char *whole =
        mem_format("PATH=$PATH:/usr/sbin:/sbin; rm -rf top disk; mkdir -p top/d\n"
                   "fill() { yes \"$1\" | head -c \"$2\"; }; fill old 12288 >top/f\n"
                   "mkfs.ext4 -q -b 4096 %s -d top disk 16M >/dev/null\n"
                   "change() { printf '%%s\\n' \"$@\" | debugfs -w -f - disk >/dev/null 2>&1; }\n"
                   "block() { debugfs -R \"bmap ${2-f} $1\" disk 2>/dev/null; }\n"
                   "%s\ncksum disk >sum",
                   options, script);
    assert_shell(whole);
}

static int read_f(struct ext4_limits limits, char out[3][5], struct err *e)
{
    AUTO_FD int fd = open("disk", O_RDWR);
    AUTO_EXT4 struct ext4 *disk = ext4_open(fd, limits, e);
    AUTO_LISTING struct listing top = {0};
    if (!disk || ext4_list(disk, EXT4_TOP, &top, e) < 0)
        return -1;
    for (uint64_t i = 0; i < 3; i++)
        if (ext4_read(disk, listing_find(&top, "f")->d_ino, i * 4096, out[i], 4, e) != 4)
            return -1;
    return 0;
}

static const struct ext4_limits AMPLE = {100, HOURS(1)};

static void assert_blocks(const char *first, const char *second, const char *third)
{
    char found[3][5] = {0};
    struct err e = {0};
    if (read_f(AMPLE, found, &e) < 0)
        fail_msg("%s", e.cause);
    assert_string_equal(found[0], first);
    assert_string_equal(found[1], second);
    assert_string_equal(found[2], third);
    assert_shell("cksum disk | cmp - sum");
}

static void only_what_the_journal_has_committed_counts(void **state)
{
    const char *const kinds[][2] = {{"", "-c -v 3"},
                                    {"-O ^64bit", "-c -v 2"},
                                    {"-O ^metadata_csum", ""},
                                    {"-O ^metadata_csum,^64bit", ""}};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        AUTO_FREE char *script = mem_format(
            "fill one 8192 >one; fill two 4096 >two; a=$(block 0) b=$(block 1) c=$(block 2)\n"
            "change 'jo %s' \"jw -b $a,$b one\" \"jw -b $b two\" \"jw -b $c -c two\" jc",
            kinds[i][1]);
        prepare(kinds[i][0], script);
        assert_blocks("one\n", "two\n", "old\n");
    }
}

static void a_revoked_copy_is_not_used_and_an_escaped_one_is_whole(void **state)
{
    prepare("", "fill one 8192 >one; fill two 4096 >two; a=$(block 0) b=$(block 1) c=$(block 2)\n"
                "{ printf '\\300\\073\\071\\230'; fill x 4092; } >magic\n"
                "change 'jo -c' \"jw -b $a,$b one\" \"jw -r $a,$b\" \"jw -b $b two\" "
                "\"jw -b $c magic\" jc");
    assert_blocks("old\n", "two\n", "\300\073\071\230");
}

static void damage_is_named(void **state)
{
    const char *const cases[][2] = {
        {"truncate -s 8M disk", "cut short"},
        {"truncate -s 0 disk", "short read"},
        {"fill x 2 | dd of=disk bs=1 seek=1080 conv=notrunc status=none", "no ext4"},
        {"change 'feature inline_data'", "features"},
        {"change 'ssv blocks_per_group 8'", "layout"},
        {"change 'sif f links_count 0'", "deleted"},
        {"change 'sif f block[0] 0'", "extent header"},
        {"change 'zap_block -f / -o 40 -l 1 -p 1 0'", "checksum"},
        {"change 'mknod f p'", "one name twice"},
        {"change 'unlink f' 'ln <8> f'", "reserved"},
        {"change 'feature needs_recovery' 'zap_block -f <8> 0'", "journal's superblock"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char found[3][5];
        struct err e = {0};
        prepare("", cases[i][0]);
        if (read_f(AMPLE, found, &e) == 0)
            fail_msg("not noticed: %s", cases[i][0]);
        assert_error(e, ERR_BAD_DISK, cases[i][1]);
    }
}

static void names_and_time_are_limited(void **state)
{
    char found[3][5];
    struct err e = {0};
    prepare("-O ^has_journal", "");
    assert_int_equal(read_f((struct ext4_limits){5, HOURS(1)}, found, &e), 0);
    assert_int_equal(read_f((struct ext4_limits){4, HOURS(1)}, found, &e), -1);
    assert_error(e, ERR_TOO_LARGE, "more than 4 names");
    assert_int_equal(read_f((struct ext4_limits){5, -1}, found, &e), -1);
    assert_error(e, ERR_TOO_LARGE, "too long");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(only_what_the_journal_has_committed_counts),
        scratch_test(a_revoked_copy_is_not_used_and_an_escaped_one_is_whole),
        scratch_test(damage_is_named),
        scratch_test(names_and_time_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
