#include "wire/msg.h"

#include <endian.h>

void msg_put(struct buf *m, uint8_t tag, struct slice value)
{
    if (!buf_reserve(m, 5 + value.len))
        return;
    buf_append_uint(m, 1, tag);
    buf_append_uint(m, 4, value.len);
    buf_append(m, value.ptr, value.len);
}

void msg_put_str(struct buf *m, uint8_t tag, const char *value)
{
    msg_put(m, tag, slice_str(value));
}

void msg_put_u64(struct buf *m, uint8_t tag, uint64_t value)
{
    uint64_t big_endian = htobe64(value);
    msg_put(m, tag, slice_of(&big_endian, sizeof big_endian));
}

void msg_put_err(struct buf *m, const struct err *e)
{
    msg_put_str(m, MSG_ERROR_CODE, e->kind->code);
    msg_put_str(m, MSG_ERROR_CAUSE, e->cause);
    msg_put_str(m, MSG_ERROR_REMEDY, e->remedy);
}

static bool take_field(struct slice *m, uint64_t *tag, struct slice *value)
{
    return slice_take_uint(m, 1, tag) && slice_take_sized(m, 4, value);
}

bool msg_is_valid(struct slice m)
{
    uint64_t tag;
    struct slice value;
    while (m.len)
        if (!take_field(&m, &tag, &value))
            return false;
    return true;
}

bool msg_next(struct slice *m, uint8_t tag, struct slice *value)
{
    uint64_t found;
    for (struct slice candidate; take_field(m, &found, &candidate);) {
        if (found == tag) {
            *value = candidate;
            return true;
        }
    }
    return false;
}

bool msg_has(struct slice m, uint8_t tag)
{
    struct slice value;
    return msg_next(&m, tag, &value);
}

struct slice msg_get(struct slice m, uint8_t tag)
{
    struct slice value = slice_str("");
    msg_next(&m, tag, &value);
    return value;
}

uint64_t msg_get_u64(struct slice m, uint8_t tag, uint64_t fallback)
{
    struct slice value = msg_get(m, tag);
    uint64_t number;
    return value.len == 8 && slice_take_uint(&value, 8, &number) ? number : fallback;
}

bool msg_get_str(struct slice m, uint8_t tag, char *out, size_t size)
{
    struct slice value;
    return msg_next(&m, tag, &value) && slice_to_str(value, out, size);
}

int msg_get_err(struct slice m, struct err *e)
{
    if (!msg_has(m, MSG_ERROR_CODE))
        return 0;
    char code[32] = "";
    msg_get_str(m, MSG_ERROR_CODE, code, sizeof code);
    err_set(e, err_kind_named(code), "no cause was given");
    msg_get_str(m, MSG_ERROR_CAUSE, e->cause, sizeof e->cause);
    msg_get_str(m, MSG_ERROR_REMEDY, e->remedy, sizeof e->remedy);
    return -1;
}
