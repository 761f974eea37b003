#include "support.h"

#include "base/dir.h"
#include "base/fd.h"
#include "sample_tree.h"
#include "tree/pack.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

struct packed {
    uint64_t entries;
    struct err e;
};

/* Packs `in` into t.tar. The script, if there is one, runs after the first piece. */
static struct packed pack_in(size_t piece, const char *meanwhile)
{
    size_t descriptors = count_descriptors();
    int fd = dir_open(AT_FDCWD, "in");
    AUTO_BUF struct buf archive = {.max = MIB(64)};
    struct pack *p = pack_new(fd);
    struct packed out = {0};
    for (size_t len; pack_read(p, buf_reserve(&archive, piece), piece, &len, &out.e) == 0 && len;) {
        if (meanwhile && archive.len == 0)
            assert_shell(meanwhile);
        archive.len += len;
    }
    out.entries = pack_entries(p);
    pack_free(p);
    fd_drop(&fd);
    assert_int_equal(count_descriptors(), descriptors);
    assert_int_equal(file_create(AT_FDCWD, "t.tar", 0644, buf_slice(&archive)), 0);
    return out;
}

static void assert_packs(size_t piece, const char *meanwhile, uint64_t entries)
{
    struct packed out = pack_in(piece, meanwhile);
    assert_string_equal(out.e.cause, "");
    assert_int_equal(out.entries, entries);
}

static void other_programs_read_our_archives(void **state)
{
    assert_shell(MAKE_SAMPLE_TREE);
    assert_packs(KIB(64), NULL, 18);
    struct err e;
    assert_int_equal(unpack_file("t.tar", "ours", &e), 0);
    assert_shell(DEFINE_SAME "same in ours; mkdir gnu bsd\n"
                             "tar --warning=no-unknown-keyword -C gnu -xpf t.tar; same in gnu\n"
                             "bsdtar -C bsd -xpf t.tar; same in bsd\n"
                             "python3 -c 'import tarfile; t = tarfile.open(\"t.tar\"); "
                             "t.extraction_filter = lambda m, _: m; t.extractall(\"python\")'\n"
                             "diff -r --no-dereference in python");
}

static void archive_is_the_same_in_pieces_of_any_size(void **state)
{
    assert_shell(MAKE_SAMPLE_TREE);
    assert_packs(MIB(1), NULL, 18);
    assert_shell("mv t.tar whole.tar");
    const size_t pieces[] = {1, 511, 512, 513};
    for (size_t i = 0; i < ARRAY_LEN(pieces); i++) {
        assert_packs(pieces[i], NULL, 18);
        assert_shell("cmp t.tar whole.tar");
    }
}

static void special_files_are_left_out_and_stall_nothing(void **state)
{
    assert_shell("mkdir in; mkfifo in/fifo");
    assert_packs(KIB(64), NULL, 0);
    assert_shell("head -c 1024 /dev/zero | cmp - t.tar; echo > in/f; chmod 4755 in/f");
    assert_packs(KIB(64), NULL, 1);
    assert_shell("tar -tvf t.tar | grep -q '^-rwxr-xr-x .* f$'");
}

static void file_that_changes_size_keeps_the_archive_whole(void **state)
{
    assert_shell("mkdir in; printf abcdef > in/f");
    assert_packs(TAR_BLOCK, "head -c 9999 /dev/urandom >> in/f", 1);
    assert_shell("tar -xf t.tar; printf abcdef | cmp - f; printf abcdef > in/f");
    assert_packs(TAR_BLOCK, "truncate -s 2 in/f", 1);
    assert_shell("tar -xf t.tar; printf 'ab\\0\\0\\0\\0' | cmp - f");
}

static void vanished_entries_are_left_out(void **state)
{
    assert_shell("mkdir in; cd in; mkdir a b; touch c d; ln -s c e; ln -s c f");
    assert_packs(1, "true", 6);
    assert_packs(1, "rm -r in/*", 1);
    assert_shell("test $(tar -tf t.tar | wc -l) = 1");
}

static void unreadable_entry_is_an_error_that_names_it(void **state)
{
    assert_shell("mkdir -p in/sub; echo > in/sub/f");
    assert_packs(KIB(64), NULL, 2);
    chmod("in/sub/f", 0);
    struct packed out = pack_in(KIB(64), NULL);
    assert_error(out.e, ERR_DENIED, "cannot read sub/f:");
    chmod("in/sub", 0);
    out = pack_in(KIB(64), NULL);
    assert_error(out.e, ERR_DENIED, "cannot read sub:");
}

static void unlocking_reads_what_the_owner_has_locked_and_follows_no_link(void **state)
{
    assert_shell("mkdir -p in/shut in/listed; echo a > in/shut/f; echo b > in/listed/g\n"
                 "echo c > outside; ln -s ../outside in/link\n"
                 "chmod 0 outside in/shut/f in/shut; chmod 400 in/listed; chmod 0 in");
    pack_unlock(AT_FDCWD, "in");
    AUTO_FD int fd = dir_open(AT_FDCWD, "in");
    struct pack *p = pack_new(fd);
    pack_set_unlocking(p);
    uint8_t archive[KIB(32)];
    size_t len;
    struct err e;
    assert_int_equal(pack_read(p, archive, sizeof archive, &len, &e), 0);
    assert_int_equal(pack_entries(p), 5);
    pack_free(p);
    assert_int_equal(file_create(AT_FDCWD, "t.tar", 0644, slice_of(archive, len)), 0);
    assert_shell("test $(tar -xOf t.tar shut/f) = a; test $(tar -xOf t.tar listed/g) = b\n"
                 "test $(stat -c %a in/shut/f) = 400; test $(stat -c %a outside) = 0");
}

static void size_beyond_8_gib_is_read_by_other_programs(void **state)
{
    assert_shell("mkdir in; truncate -s 9G in/big");
    AUTO_FD int fd = dir_open(AT_FDCWD, "in");
    struct pack *p = pack_new(fd);
    uint8_t start[4096];
    size_t len;
    struct err e;
    assert_int_equal(pack_read(p, start, sizeof start, &len, &e), 0);
    pack_free(p);
    assert_int_equal(file_create(AT_FDCWD, "t.tar", 0644, slice_of(start, len)), 0);
    assert_shell("truncate -s $((9 * 1024 * 1024 * 1024 + 2560)) t.tar; tar -tvf t.tar > list\n"
                 "python3 -m tarfile -v -l t.tar >> list; test $(grep -c ' 9663676416 ' list) = 2");
}

static void branches_below_closed_directories_are_packed_once_each(void **state)
{
    assert_shell(
        "deep=in/$(seq -s/ 20); mkdir -p $deep; cd $deep\n"
        "for i in $(seq 100); do echo $i/x/y $i/z; done | xargs mkdir -p; touch $(seq 101 200)");
    assert_packs(KIB(64), NULL, 20 + 400 + 100);
    assert_shell(DEFINE_SAME "mkdir out; tar -C out -xf t.tar; same in out");
}

static void depth_needs_few_descriptors_and_stops_at_the_path_limit(void **state)
{
    AUTO_BUF struct buf path = {.max = KIB(8)};
    append_repeated(&path, "in/", 1);
    append_repeated(&path, "d/", TAR_MAX_PATH / 2);
    AUTO_FD int bottom = dir_make_path(AT_FDCWD, buf_str(&path), 0755);
    assert_int_equal(file_create(bottom, "f", 0644, slice_str("x")), 0);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){count_descriptors() + 1 + 16, before.rlim_max});
    assert_packs(KIB(64), NULL, TAR_MAX_PATH / 2 + 1);
    setrlimit(RLIMIT_NOFILE, &before);

    assert_int_equal(file_create(bottom, "ff", 0644, slice_str("x")), 0);
    struct packed out = pack_in(KIB(64), NULL);
    assert_error(out.e, ERR_TOO_LARGE, "longer than 4095");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(other_programs_read_our_archives),
        scratch_test(archive_is_the_same_in_pieces_of_any_size),
        scratch_test(special_files_are_left_out_and_stall_nothing),
        scratch_test(file_that_changes_size_keeps_the_archive_whole),
        scratch_test(vanished_entries_are_left_out),
        scratch_test(unreadable_entry_is_an_error_that_names_it),
        scratch_test(unlocking_reads_what_the_owner_has_locked_and_follows_no_link),
        scratch_test(size_beyond_8_gib_is_read_by_other_programs),
        scratch_test(branches_below_closed_directories_are_packed_once_each),
        scratch_test(depth_needs_few_descriptors_and_stops_at_the_path_limit),
    };
    return cmocka_run_group_tests(tests, become_ordinary_user, NULL);
}
