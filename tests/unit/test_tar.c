#include "support.h"

#include "wire/tar_format.h"

#include <inttypes.h>
#include <stdio.h>

#define ARCHIVE(name) AUTO_BUF struct buf name = {.max = MIB(4)}

/* Writes down each entry as "[type path>link mode size mtime]", followed by its content. */
static int list_split(struct slice archive, size_t at, struct buf *listing, struct err *e)
{
    struct tar_reader r = {0};
    struct slice pieces[] = {slice_of(archive.ptr, at),
                             slice_of(archive.ptr + at, archive.len - at)};
    enum tar_event event = TAR_MORE;
    for (size_t i = 0; i < ARRAY_LEN(pieces) && event == TAR_MORE; i++) {
        for (struct slice content; (event = tar_read(&r, &pieces[i], &content, e)) > TAR_MORE;) {
            if (event == TAR_CONTENT)
                buf_append(listing, content.ptr, content.len);
            else
                buf_printf(listing, "[%c %s>%s %o %" PRIu64 " %ld.%ld]", "fdlhs"[r.entry.type],
                           r.entry.path, r.entry.link, r.entry.mode, r.entry.size,
                           r.entry.mtime.tv_sec, r.entry.mtime.tv_nsec);
        }
    }
    int result = event == TAR_BAD ? -1 : tar_read_finish(&r, e);
    tar_reader_free(&r);
    return result;
}

/* Lists the archive, which must give the same wherever in its first 8 KiB it is split. */
static struct err list(const struct buf *archive, const char *expected)
{
    struct err first = {0};
    for (size_t at = 0; at <= min_u64(archive->len, KIB(8));
         at += archive->len > MIB(1) ? 999 : 1) {
        ARCHIVE(listing);
        struct err e = {0};
        int result = list_split(buf_slice(archive), at, &listing, &e);
        assert_int_equal(result, e.kind ? -1 : 0);
        assert_string_equal(buf_str(&listing), expected);
        if (at == 0)
            first = e;
        assert_string_equal(e.cause, first.cause);
    }
    return first;
}

static void assert_lists(struct buf *archive, const char *expected)
{
    tar_put_end(archive);
    assert_string_equal(list(archive, expected).cause, "");
}

static void assert_refused(struct buf *archive, const struct err_kind *kind, const char *cause)
{
    tar_put_end(archive);
    struct err e = list(archive, "");
    assert_error(e, *kind, cause);
}

static void add_raw(struct buf *archive, struct tar_header h, struct slice content)
{
    if (!h.size[0])
        snprintf(h.size, sizeof h.size, "%zo", content.len);
    snprintf(h.checksum, sizeof h.checksum, "%" PRIo64, tar_checksum(&h));
    buf_append(archive, &h, sizeof h);
    buf_append(archive, content.ptr, content.len);
    tar_put_padding(archive, content.len);
}

static void add_typed(struct buf *archive, char type, struct slice content)
{
    add_raw(archive, (struct tar_header){.name = "plain", .type = type}, content);
}

static void written_entries_read_back(void **state)
{
    ARCHIVE(archive);
    add_member(&archive, TAR_DIRECTORY, "d/", 0755, NULL);
    add_member(&archive, TAR_FILE, "d/\xff\n", 04644, "text");
    add_member(&archive, TAR_SYMLINK, "l", 0777, "/etc");
    add_member(&archive, TAR_HARDLINK, "h", 0600, "d/f");
    tar_put_header(&archive, &(struct tar_entry){.path = "old", .mtime = {-5, 0}});
    tar_put_header(&archive, &(struct tar_entry){.path = "new", .mtime = {GIB(8), 0}});
    assert_lists(&archive, "[d d/> 755 0 1000000000.0][f d/\xff\n> 4644 4 1000000000.0]text"
                           "[l l>/etc 777 0 1000000000.0][h h>d/f 600 0 1000000000.0]"
                           "[f old> 0 0 -5.0][f new> 0 0 8589934592.0]");
}

static void names_of_every_length_up_to_the_limit_read_back(void **state)
{
    ARCHIVE(name);
    for (size_t len = 1; len <= TAR_MAX_PATH + 1; len++) {
        append_repeated(&name, len % 2 ? "\xc3" : "\xa9", 1);
        AUTO_BUF struct buf header = {.max = TAR_MAX_HEADER};
        struct tar_entry entry = {TAR_SYMLINK, buf_str(&name), buf_str(&name), .mtime = {-1, 0}};
        assert_int_equal(tar_put_header(&header, &entry), len <= TAR_MAX_PATH);
        struct tar_reader r = {0};
        struct slice in = buf_slice(&header), content;
        struct err e;
        assert_int_equal(tar_read(&r, &in, &content, &e),
                         len <= TAR_MAX_PATH ? TAR_ENTRY : TAR_MORE);
        if (len <= TAR_MAX_PATH) {
            assert_string_equal(r.entry.path, entry.path);
            assert_string_equal(r.entry.link, entry.link);
        }
        tar_reader_free(&r);
    }
}

static void content_beyond_8_gib_ends_at_the_right_byte(void **state)
{
    static uint8_t megabyte[MIB(1)];
    ARCHIVE(archive);
    tar_put_header(&archive, &(struct tar_entry){.path = "big", .size = GIB(9)});
    struct tar_reader r = {0};
    struct slice in = buf_slice(&archive), content;
    struct err e;
    assert_int_equal(tar_read(&r, &in, &content, &e), TAR_ENTRY);
    assert_int_equal(r.entry.size, GIB(9));
    for (size_t i = 0; i <= GIB(9) / MIB(1); i++) {
        in = slice_of(megabyte, sizeof megabyte);
        assert_int_equal(tar_read(&r, &in, &content, &e),
                         i < GIB(9) / MIB(1) ? TAR_CONTENT : TAR_MORE);
    }
    assert_int_equal(tar_read_finish(&r, &e), 0);
    tar_reader_free(&r);
}

static void extended_headers_apply_to_one_entry(void **state)
{
    ARCHIVE(archive);
    add_typed(&archive, 'g', BYTES("14 path=never\n"));
    add_typed(&archive, 'x', BYTES("14 path=a=b\nc\n10 size=2\n15 mtime=-1.25\n8 x=\0\xff!\n"));
    add_raw(&archive, (struct tar_header){.name = "short", .size = "0"}, BYTES("hi"));
    add_typed(&archive, 'L', BYTES("long\0"));
    add_typed(&archive, 'K', BYTES("target\0"));
    add_typed(&archive, '2', BYTES(""));
    add_typed(&archive, '0', BYTES("x"));
    assert_lists(&archive,
                 "[f a=b\nc> 0 2 -2.750000000]hi[l long>target 0 0 0.0][f plain> 0 1 0.0]x");
}

static void header_dialects_are_understood(void **state)
{
    ARCHIVE(archive);
    struct tar_header ustar = {.name = "b", .prefix = "a", .magic = "ustar", .mode = " 100644 "};
    add_raw(&archive, ustar, BYTES(""));
    struct tar_header gnu = {.name = "c", .prefix = "1234", .magic = "ustar "};
    memcpy(gnu.size, "\x80\0\0\0\0\0\0\0\0\0\0\2", sizeof gnu.size);
    memset(gnu.mtime, 0xff, sizeof gnu.mtime);
    add_raw(&archive, gnu, BYTES("hi"));
    add_raw(&archive, (struct tar_header){.name = "v7/"}, BYTES(""));
    add_raw(&archive, (struct tar_header){.name = "d", .type = '5', .size = "777"}, BYTES(""));
    add_typed(&archive, 'V', BYTES(""));
    add_typed(&archive, 'Z', BYTES("content of an unknown type"));
    assert_lists(&archive, "[f a/b> 644 0 0.0][f c> 0 2 -1.0]hi[d v7/> 0 0 0.0][d d> 0 0 0.0]"
                           "[s plain> 0 0 0.0]");
}

static void malformed_pax_records_are_refused(void **state)
{
    const struct slice records[] = {
        BYTES("9 path=a\n"), /* the allowed one */
        BYTES("8 path=a\n"),     BYTES("11 path=a\n"),
        BYTES("0 path=a\n"),     BYTES("2 path=a\n"),
        BYTES("9 path a\n"),     BYTES("9 path=\0\n"),
        BYTES("11 size=-1\n"),   BYTES("28 size=9223372036854775808\n"),
        BYTES("13 mtime=1.x\n"),
    };
    for (size_t i = 0; i < ARRAY_LEN(records); i++) {
        ARCHIVE(archive);
        add_typed(&archive, 'x', records[i]);
        add_typed(&archive, '0', BYTES(""));
        if (i == 0)
            assert_lists(&archive, "[f a> 0 0 0.0]");
        else
            assert_refused(&archive, &ERR_BAD_ARCHIVE, "malformed extended header");
    }
}

static void bad_headers_are_refused(void **state)
{
    static const struct {
        struct tar_header header;
        const char *cause;
    } rows[] = {
        {{.name = "f", .size = "8"}, "bad size for f"},
        {{.name = "f", .size = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"}, "bad size"},
        {{.name = "f", .size = "\x80\1"}, "bad size"},
        {{.name = "f", .mode = "rw"}, "bad mode"},
        {{.name = "holes", .type = 'S'}, "sparse file: holes"},
        {{.name = "half", .type = 'M'}, "another volume: half"},
        {{.name = "header without an entry", .type = 'x'}, "damaged"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        ARCHIVE(archive);
        add_raw(&archive, rows[i].header, BYTES(""));
        assert_refused(&archive, &ERR_BAD_ARCHIVE, rows[i].cause);
    }
    ARCHIVE(archive);
    add_raw(&archive, (struct tar_header){.name = "f"}, BYTES(""));
    assert_lists(&archive, "[f f> 0 0 0.0]");
    archive.data[0] = 'g';
    assert_refused(&archive, &ERR_BAD_ARCHIVE, "damaged");
}

static void extended_headers_and_names_are_bounded(void **state)
{
    ARCHIVE(text);
    buf_printf(&text, "%d k=%*s\n", TAR_MAX_EXTENDED, TAR_MAX_EXTENDED - 11, "");
    ARCHIVE(largest);
    add_typed(&largest, 'x', buf_slice(&text));
    add_typed(&largest, '0', BYTES(""));
    assert_lists(&largest, "[f plain> 0 0 0.0]");

    ARCHIVE(larger);
    add_raw(&larger, (struct tar_header){.type = 'x', .size = "4000001"}, BYTES(""));
    assert_refused(&larger, &ERR_TOO_LARGE, "extended header");
    ARCHIVE(long_name);
    add_typed(&long_name, 'L', slice_of(text.data, TAR_MAX_PATH + 1));
    assert_refused(&long_name, &ERR_TOO_LARGE, "longer than 4095");
}

static void archive_needs_its_end_and_nothing_after_it(void **state)
{
    ARCHIVE(archive);
    add_typed(&archive, '0', BYTES("x"));
    tar_put_end(&archive);
    struct err e;
    for (size_t len = 0; len <= archive.len; len++) {
        ARCHIVE(listing);
        assert_int_equal(list_split(slice_of(archive.data, len), 0, &listing, &e),
                         len < 3 * TAR_BLOCK ? -1 : 0);
    }
    add_typed(&archive, '0', BYTES("y"));
    e = list(&archive, "[f plain> 0 1 0.0]x");
    assert_error(e, ERR_BAD_ARCHIVE, "follows the archive's end");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(written_entries_read_back),
        cmocka_unit_test(names_of_every_length_up_to_the_limit_read_back),
        cmocka_unit_test(content_beyond_8_gib_ends_at_the_right_byte),
        cmocka_unit_test(extended_headers_apply_to_one_entry),
        cmocka_unit_test(header_dialects_are_understood),
        cmocka_unit_test(malformed_pax_records_are_refused),
        cmocka_unit_test(bad_headers_are_refused),
        cmocka_unit_test(extended_headers_and_names_are_bounded),
        cmocka_unit_test(archive_needs_its_end_and_nothing_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
