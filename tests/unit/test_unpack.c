#include "support.h"

#include "base/dir.h"
#include "base/fd.h"
#include "sample_tree.h"
#include "tree/unpack.h"

#include <fcntl.h>
#include <sys/resource.h>

#define ARCHIVE(name) AUTO_BUF struct buf name = {.max = MIB(16)}

static void assert_unpacks(struct buf *archive, size_t piece)
{
    struct err e;
    tar_put_end(archive);
    unpack_bytes(buf_slice(archive), piece, "out", &e);
    assert_string_equal(e.cause, "");
}

/* Twice, the second time over the first copy and its read-only directories. */
static void assert_sample_arrives(const char *make_archive)
{
    assert_shell(MAKE_SAMPLE_TREE "ln in/run in/hard");
    assert_shell(make_archive);
    for (int round = 0; round < 2; round++) {
        struct err e;
        unpack_file("t.tar", "out", &e);
        assert_string_equal(e.cause, "");
        assert_shell(DEFINE_SAME "same in out; test out/run -ef out/hard");
    }
}

static void gnu_format_arrives_identical(void **state)
{
    assert_sample_arrives("tar --format=gnu --owner=1234567890 -C in -cf t.tar .");
}

static void pax_format_arrives_identical(void **state)
{
    assert_sample_arrives("tar --format=pax --pax-option=comment=global -C in -cf t.tar .");
}

static void bsdtar_archive_arrives_identical(void **state)
{
    assert_sample_arrives("bsdtar -C in -cf t.tar . 2> log || { cat log; exit 1; }");
}

static void python_archive_arrives_identical(void **state)
{
    assert_sample_arrives("cd in; python3 -m tarfile -c ../t.tar .");
}

static void git_archive_arrives_identical(void **state)
{
    assert_shell(MAKE_SAMPLE_TREE "rmdir in/empty; git init -q --bare repo; export GIT_DIR=repo\n"
                                  "git --work-tree=in add -A; git --work-tree=in -c user.name=t "
                                  "-c user.email=t@example.invalid commit -qm t\n"
                                  "git archive -o t.tar HEAD");
    struct err e;
    assert_int_equal(unpack_file("t.tar", "out", &e), 0);
    assert_shell("diff -r --no-dereference in out; test -x out/run");
}

static void sparse_member_is_refused_by_its_name(void **state)
{
    static const char *const formats[] = {"gnu", "pax --sparse-version=0.0",
                                          "pax --sparse-version=0.1", "pax --sparse-version=1.0"};
    struct err e;
    assert_shell("truncate -s 1M holes; echo end >> holes; tar -cf t.tar holes");
    assert_int_equal(unpack_file("t.tar", "out", &e), 0);
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        AUTO_FREE char *script = mem_format("tar -S --format=%s -cf t.tar holes", formats[i]);
        assert_shell(script);
        assert_int_equal(unpack_file("t.tar", "out", &e), -1);
        assert_error(e, ERR_BAD_ARCHIVE, "sparse file: holes");
    }
    assert_shell("cmp holes out/holes");
}

static void entries_may_come_in_any_order_and_any_pieces(void **state)
{
    ARCHIVE(archive);
    add_member(&archive, TAR_FILE, "./a//b/./f", 0644, "first");
    add_member(&archive, TAR_DIRECTORY, "a", 0, NULL);
    add_member(&archive, TAR_DIRECTORY, "shut", 0, NULL);
    add_member(&archive, TAR_DIRECTORY, "shut/inner", 0500, NULL);
    add_member(&archive, TAR_FILE, "shut/inner/f", 0400, "inside");
    add_member(&archive, TAR_FILE, "a/b/f", 0600, "second");
    add_member(&archive, TAR_DIRECTORY, "a/", 0550, NULL);
    add_member(&archive, TAR_HARDLINK, "h", 0, "./shut/inner/f");
    add_member(&archive, TAR_HARDLINK, "h", 0, "h");
    const size_t pieces[] = {1, 7, 511, 512, 513, SIZE_MAX};
    for (size_t i = 0; i < ARRAY_LEN(pieces); i++) {
        assert_unpacks(&archive, pieces[i]);
        assert_shell("cd out; test \"$(ls -A | xargs) $(cat a/b/f h)\" = 'a h shut secondinside'\n"
                     "test \"$(stat -c %a.%Y a shut | xargs)\" = '550.1000000000 0.1000000000'");
    }
    assert_shell("chmod 700 out/shut; test $(stat -c %a out/shut/inner) = 500");
}

static void entries_replace_files_and_links_but_not_directories(void **state)
{
    assert_shell("mkdir -p out/kept; echo old | tee out/to-dir out/to-link out/kept/f > /dev/null");
    ARCHIVE(archive);
    add_member(&archive, TAR_DIRECTORY, "to-dir", 0755, NULL);
    add_member(&archive, TAR_SYMLINK, "to-link", 0777, "kept//../x");
    assert_unpacks(&archive, SIZE_MAX);
    const enum tar_type types[] = {TAR_FILE, TAR_SYMLINK, TAR_HARDLINK};
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        ARCHIVE(refused);
        add_member(&refused, types[i], "kept", 0644, "kept/f");
        struct err e;
        assert_int_equal(unpack_bytes(buf_slice(&refused), SIZE_MAX, "out", &e), -1);
        assert_error(e, ERR_NOT_FILE, "kept");
    }
    assert_shell("cd out; test -d to-dir; test $(readlink to-link) = kept//../x; test -s kept/f\n"
                 "test \"$(ls -A | xargs)\" = 'kept to-dir to-link'");
}

static void cut_archive_leaves_the_old_file(void **state)
{
    ARCHIVE(archive);
    add_member(&archive, TAR_FILE, "f", 0644, "new content");
    assert_shell("mkdir out; echo old > out/f");
    struct err e;
    assert_int_equal(unpack_bytes(slice_of(archive.data, TAR_BLOCK + 5), 100, "out", &e), -1);
    assert_error(e, ERR_BAD_ARCHIVE, "middle of f");
    assert_shell("test \"$(ls -A out) $(cat out/f)\" = 'f old'");
    assert_unpacks(&archive, 100);
    assert_shell("test \"$(cat out/f)\" = 'new content'");
}

static void deepest_tree_needs_few_descriptors(void **state)
{
    ARCHIVE(archive);
    ARCHIVE(path);
    append_repeated(&path, "d/", TAR_MAX_PATH / 2);
    add_member(&archive, TAR_DIRECTORY, buf_str(&path), 0555, NULL);
    append_repeated(&path, "f", 1);
    add_member(&archive, TAR_FILE, buf_str(&path), 0644, "bottom");
    add_member(&archive, TAR_HARDLINK, "top", 0644, buf_str(&path));
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){count_descriptors() + 1 + 4, before.rlim_max});
    assert_unpacks(&archive, SIZE_MAX);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_shell("test \"$(cat out/top) $(find out -name f -printf %d)\" = 'bottom 2048'");
}

/* Feeds the same member until it is refused, and returns how many were taken. */
static size_t count_until_refused(const struct buf *member, size_t most, struct err *e)
{
    AUTO_FD int fd = dir_open(AT_FDCWD, ".");
    struct unpack *u = unpack_new(fd);
    size_t count = 0;
    while (count <= most && unpack_write(u, buf_slice(member), e) == 0)
        count++;
    struct err again = {0};
    assert_int_equal(unpack_finish(u, &again), -1);
    assert_string_equal(again.cause, e->cause);
    unpack_free(u);
    return count;
}

static void entries_and_directories_are_bounded(void **state)
{
    struct err e = {0};
    ARCHIVE(special);
    add_member(&special, TAR_SPECIAL, "fifo", 0644, NULL);
    assert_int_equal(count_until_refused(&special, UNPACK_MAX_ENTRIES, &e), UNPACK_MAX_ENTRIES);
    assert_error(e, ERR_TOO_LARGE, "entries");

    ARCHIVE(path);
    for (int i = 0; i < 16; i++)
        buf_printf(&path, "%0250d/", i);
    ARCHIVE(directory);
    add_member(&directory, TAR_DIRECTORY, buf_str(&path), 0755, NULL);
    size_t most = UNPACK_MAX_DIRECTORY_BYTES / (path.len + UNPACK_DIRECTORY_COST);
    assert_int_equal(count_until_refused(&directory, most, &e), most);
    assert_error(e, ERR_TOO_LARGE, "directories");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(gnu_format_arrives_identical),
        scratch_test(pax_format_arrives_identical),
        scratch_test(bsdtar_archive_arrives_identical),
        scratch_test(python_archive_arrives_identical),
        scratch_test(git_archive_arrives_identical),
        scratch_test(sparse_member_is_refused_by_its_name),
        scratch_test(entries_may_come_in_any_order_and_any_pieces),
        scratch_test(entries_replace_files_and_links_but_not_directories),
        scratch_test(cut_archive_leaves_the_old_file),
        scratch_test(deepest_tree_needs_few_descriptors),
        scratch_test(entries_and_directories_are_bounded),
    };
    return cmocka_run_group_tests(tests, become_ordinary_user, NULL);
}
