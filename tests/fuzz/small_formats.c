/* Output records, a saved sandbox's note and query strings read back as they were written, and any
 * NO_PROXY or file of a box's is safe to read. */
#include "fuzz.h"

#include "wire/no_proxy.h"
#include "wire/own_files.h"
#include "wire/record.h"
#include "wire/saved_note.h"
#include "wire/url.h"

static void read_records(struct slice input)
{
    AUTO_BUF struct buf copy = {.max = input.len};
    struct slice rest = input;
    for (struct record record; record_take(&rest, &record) > 0;)
        record_put(&copy, record);
    assert(fuzz_same(buf_slice(&copy), slice_of(input.ptr, copy.len)) && !copy.overflowed);
}

static void read_note(struct slice input)
{
    static struct saved_note note;
    struct err e;
    if (saved_note_get(input, &note, &e) < 0)
        return;
    for (size_t i = 0; i < note.file_count; i++)
        assert(!strchr(note.files[i].name, '/') && strcmp(note.files[i].name, "..") != 0);
    AUTO_BUF struct buf written = {.max = MIB(1)};
    saved_note_put(&written, &note);
    int again = saved_note_get(buf_slice(&written), &note, &e);
    assert(again == 0);
}

static void read_query(struct slice input)
{
    AUTO_BUF struct buf encoded = {.max = 3 * input.len + 1};
    AUTO_BUF struct buf decoded = {.max = input.len + 1};
    url_encode(&encoded, input);
    bool is_sound = url_decode(&decoded, buf_slice(&encoded), true);
    assert(is_sound && fuzz_same(buf_slice(&decoded), input));
    for (struct slice name, value; url_next_parameter(&input, &name, &value);) {
        buf_consume(&decoded, decoded.len);
        url_decode(&decoded, value, true);
        assert(decoded.len <= value.len);
    }
}

static void read_no_proxy(struct slice input)
{
    AUTO_FREE char *list = mem_format("%.*s", (int)input.len, input.ptr);
    static const char *const places[] = {"a.test:443", "192.0.2.1:80", "[2001:db8::1]:1"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        struct host_name host;
        uint16_t port;
        host_parse_with_port(slice_str(places[i]), &host, &port, &(struct err){0});
        no_proxy_covers(list, &host, port);
    }
}

static void read_shared_files(struct slice input)
{
    static const char *const paths[] = {"etc/passwd", "etc/group", "etc/hosts", "etc/pip.conf"};
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        AUTO_BUF struct buf undone = {.max = OWN_MAX_FILE};
        own_part_undo(paths[i], input, &undone);
        assert(undone.len <= input.len + 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = slice_of(data, size);
    read_records(input);
    read_note(input);
    read_query(input);
    read_no_proxy(input);
    read_shared_files(input);
    return 0;
}
