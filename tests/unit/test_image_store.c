#include "support.h"

#include "base/fd.h"
#include "image/draft.h"
#include "image/layer.h"
#include "image/packer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#define AUTO_STORE __attribute__((cleanup(store_close)))

static struct store open_store(void)
{
    struct store store;
    assert_shell("mkdir -p blobs trees");
    assert_int_equal(store_open(&store, ".", IMAGE_UNPACK, IMAGE_IDS_SINGLE, &(struct err){0}), 0);
    return store;
}

static void a_blob_resumes_and_is_named_only_when_it_matches(void **state)
{
    AUTO_STORE struct store store = open_store();
    struct digest d = digest_bytes(BYTES("content"));
    struct blob_writer w, rival;
    struct err e;
    assert_int_equal(blob_resume(&w, &store, &d, 7, &e), 0);
    assert_int_equal(blob_write(&w, BYTES("con"), &e), 0);
    assert_int_equal(blob_resume(&rival, &store, &d, 7, &e), BLOB_BUSY);
    blob_drop(&w);

    assert_int_equal(blob_resume(&w, &store, &d, 7, &e), 0);
    assert_int_equal(w.size, 3);
    assert_int_equal(blob_write(&w, BYTES("tents"), &e), -1);
    assert_error(e, ERR_BAD_IMAGE, "longer than");
    assert_int_equal(blob_write(&w, BYTES("text"), &e), 0);
    assert_int_equal(blob_finish(&w, NULL, &e), -1);
    assert_error(e, ERR_BAD_IMAGE, "wrong digest");
    assert_false(blob_exists(&store, &d, 7));

    assert_int_equal(blob_write(&w, BYTES("content"), &e), 0);
    assert_int_equal(blob_finish(&w, NULL, &e), 0);
    blob_drop(&w);
    assert_int_equal(blob_resume(&w, &store, &d, 7, &e), 1);
    assert_shell("test $(ls blobs | wc -l) = 1; echo changed > blobs/$(ls blobs)");
    AUTO_BUF struct buf read = {.max = 100};
    assert_int_equal(blob_read(&store, &d, &read, &e), -1);
    assert_error(e, ERR_BAD_IMAGE, "no longer matches");
    assert_shell("rmdir blobs");
}

static void only_the_drafts_of_the_dead_are_swept_away(void **state)
{
    AUTO_STORE struct store store = open_store();
    struct digest tree = digest_bytes(BYTES("tree"));
    struct draft first, second;
    struct err e;
    assert_shell("mkdir -p trees/draft-dead/half");
    assert_int_equal(draft_begin(&first, &store, NULL, &e), 0);
    assert_int_equal(file_create(first.fd, "first", 0644, BYTES("")), 0);
    assert_int_equal(draft_begin(&second, &store, NULL, &e), 0);
    assert_shell("test ! -e trees/draft-dead; test $(ls trees | wc -l) = 2");
    assert_false(tree_exists(&store, &tree));
    assert_int_equal(draft_keep(&first, &tree, &e), 0);
    assert_int_equal(draft_keep(&second, &tree, &e), 0);
    assert_shell("test \"$(ls trees/*)\" = first");
}

static int apply(const char *archive, uint64_t entries, struct err *e)
{
    AUTO_STORE struct store store = open_store();
    AUTO_DRAFT struct draft draft = {0};
    AUTO_FD int fd = open(archive, O_RDONLY | O_CLOEXEC);
    AUTO_INFLOW struct inflow *in = inflow_open(fd, &(struct inflow_options){.what = ""}, e);
    AUTO_MEMBERS struct members members = {0};
    assert_int_equal(draft_begin(&draft, &store, NULL, e), 0);
    assert_int_equal(members_open(&members, in, e), 0);
    struct layer_target target = {&store, draft.fd, .entries = entries, .bytes = MIB(1)};
    return layer_apply(&target, &members, e);
}

static void implied_directories_and_holes_count_against_the_limits(void **state)
{
    struct err e;
    assert_shell("mkdir -p a/b; touch a/b/c; tar cf implied a/b/c\n"
                 "truncate -s 1M fits; truncate -s 1025K vast; tar cSf 1 fits; tar cSf 2 vast");
    assert_int_equal(apply("implied", 3, &e), 0);
    assert_int_equal(apply("implied", 2, &e), -1);
    assert_error(e, ERR_BAD_IMAGE, "entries");
    assert_int_equal(apply("1", 1, &e), 0);
    assert_int_equal(apply("2", 1, &e), -1);
    assert_error(e, ERR_BAD_IMAGE, "expands");
}

static int expand(const char *file, uint64_t allowed, struct inflow_sums *sums, struct err *e)
{
    AUTO_FD int fd = open(file, O_RDONLY | O_CLOEXEC);
    struct inflow_options options = {.what = "", .hashed = true, .allowed = &allowed};
    AUTO_INFLOW struct inflow *in = inflow_open(fd, &options, e);
    return inflow_finish(in, sums, e);
}

static void all_members_of_a_gzip_stream_count(void **state)
{
    struct inflow_sums sums;
    struct err e;
    assert_shell("(printf one | gzip; printf two | gzip; head -c 9 /dev/zero) > padded\n"
                 "(cat padded; echo garbage) > spoiled");
    assert_int_equal(expand("padded", 6, &sums, &e), 0);
    assert_string_equal(sums.plain.hex, digest_bytes(BYTES("onetwo")).hex);
    assert_int_equal(expand("padded", 5, &sums, &e), -1);
    assert_error(e, ERR_BAD_IMAGE, "expands");
    assert_int_equal(expand("spoiled", 6, &sums, &e), -1);
    assert_error(e, ERR_BAD_IMAGE, "damaged");
}

static void owners_and_attributes_are_written_for_other_tools(void **state)
{
    AUTO_FD int fd = open("archive", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    AUTO_PACKER struct packer p = {.what = "", .fd = &fd};
    AUTO_BUF struct buf xattrs = {.max = 100};
    struct err e;
    assert_true(tar_put_xattr(&xattrs, "user.a", BYTES("1\n\0")));
    assert_false(tar_put_xattr(&xattrs, "user.a=b", BYTES("1")));
    struct tar_entry entry = {.path = "f", .uid = 65535, .gid = 7, .xattrs = buf_slice(&xattrs)};
    assert_int_equal(packer_member(&p, entry, BYTES("text"), &e), 0);
    assert_int_equal(packer_finish(&p, &e), 0);
    assert_shell("tar --xattrs --numeric-owner -tvvf archive > list\n"
                 "grep -q ' 65535/7 ' list; grep -q 'x: 3 user.a' list");
}

static void without_openat2_nothing_is_unpacked(void **state)
{
    struct err e;
    assert_shell("touch f; tar cf archive f");
    assert_int_equal(apply("archive", 1, &e), 0);
    withhold_call(SYS_openat2, 0, ENOSYS);
    assert_int_equal(apply("archive", 1, &e), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_blob_resumes_and_is_named_only_when_it_matches),
        scratch_test(only_the_drafts_of_the_dead_are_swept_away),
        scratch_test(implied_directories_and_holes_count_against_the_limits),
        scratch_test(all_members_of_a_gzip_stream_count),
        scratch_test(owners_and_attributes_are_written_for_other_tools),
        scratch_test(without_openat2_nothing_is_unpacked),
    };
    return cmocka_run_group_tests(tests, become_ordinary_user, NULL);
}
