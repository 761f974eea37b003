#include "wire/client_hello.h"

#include "base/mem.h"

#include <string.h>

enum {
    RECORD_HANDSHAKE = 22,
    RECORD_MAX = 16 * 1024,
    MESSAGE_CLIENT_HELLO = 1,
    VERSION_AND_RANDOM_SIZE = 2 + 32,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0,
};

static bool read_server_name(struct slice extension, struct client_hello *out)
{
    struct slice list, name;
    uint64_t type;
    if (!slice_take_sized(&extension, 2, &list) || extension.len ||
        !slice_take_uint(&list, 1, &type) || type != NAME_TYPE_HOST ||
        !slice_take_sized(&list, 2, &name) || list.len || name.len == 0 ||
        name.len > sizeof out->name || out->name_len)
        return false;
    memcpy(out->name, name.ptr, name.len);
    out->name_len = name.len;
    return true;
}

static bool read_body(struct slice body, struct client_hello *out)
{
    struct slice start, session, ciphers, compressions, extensions = {0}, content;
    if (!slice_take(&body, VERSION_AND_RANDOM_SIZE, &start) ||
        !slice_take_sized(&body, 1, &session) || !slice_take_sized(&body, 2, &ciphers) ||
        !slice_take_sized(&body, 1, &compressions) ||
        (body.len && !slice_take_sized(&body, 2, &extensions)) || body.len)
        return false;
    for (uint64_t type; extensions.len;)
        if (!slice_take_uint(&extensions, 2, &type) ||
            !slice_take_sized(&extensions, 2, &content) ||
            (type == EXTENSION_SERVER_NAME && !read_server_name(content, out)))
            return false;
    return true;
}

static enum client_hello_status take_record(struct slice *in, struct slice *content)
{
    uint64_t type, version, len;
    if (!slice_take_uint(in, 1, &type))
        return CLIENT_HELLO_MORE;
    if (type != RECORD_HANDSHAKE)
        return CLIENT_HELLO_BAD;
    if (!slice_take_uint(in, 2, &version) || !slice_take_uint(in, 2, &len))
        return CLIENT_HELLO_MORE;
    if (version >> 8 != 3 || len == 0 || len > RECORD_MAX)
        return CLIENT_HELLO_BAD;
    return slice_take(in, len, content) ? CLIENT_HELLO_OK : CLIENT_HELLO_MORE;
}

/* The message must end with a record: a server would take what follows for another. */
static enum client_hello_status read_message(struct slice message, struct client_hello *out)
{
    uint64_t type, len;
    if (!slice_take_uint(&message, 1, &type) || type != MESSAGE_CLIENT_HELLO)
        return CLIENT_HELLO_BAD;
    if (!slice_take_uint(&message, 3, &len))
        return CLIENT_HELLO_MORE;
    if (message.len < len && len <= CLIENT_HELLO_MAX)
        return CLIENT_HELLO_MORE;
    return message.len == len && read_body(message, out) ? CLIENT_HELLO_OK : CLIENT_HELLO_BAD;
}

enum client_hello_status client_hello_read(struct slice bytes, struct client_hello *out)
{
    out->name_len = 0;
    struct slice rest = slice_of(bytes.ptr, min_u64(bytes.len, CLIENT_HELLO_MAX)), content;
    AUTO_BUF struct buf message = {.max = CLIENT_HELLO_MAX};
    enum client_hello_status status;
    while ((status = take_record(&rest, &content)) == CLIENT_HELLO_OK) {
        buf_append(&message, content.ptr, content.len);
        status = read_message(buf_slice(&message), out);
        if (status != CLIENT_HELLO_MORE)
            return status;
    }
    return bytes.len >= CLIENT_HELLO_MAX ? CLIENT_HELLO_BAD : status;
}
