#include "gate/postgres/messages.h"

#include <string.h>

int pg_missing(struct slice in, bool typed, struct pg_message *out)
{
    size_t have = in.len, header = typed ? 5 : 4;
    uint64_t type = 0, length;
    if ((typed && !slice_take_uint(&in, 1, &type)) || !slice_take_uint(&in, 4, &length))
        return (int)(header - have);
    if (length < (typed ? 4 : 8) || length > PG_MAX_MESSAGE)
        return -1;
    out->type = (char)type;
    return slice_take(&in, length - 4, &out->body) ? 0 : (int)(length - 4 - in.len);
}

static bool set_once(char name[PG_NAME_SIZE], bool *seen, struct slice value)
{
    bool repeated = *seen;
    *seen = true;
    return !repeated && slice_to_str(value, name, PG_NAME_SIZE);
}

static bool asks_for_physical_replication(struct slice key, struct slice value)
{
    return slice_equals(key, "replication") && !slice_equals(value, "database") &&
           !slice_equals(value, "0") && !slice_equals_nocase(value, "false") &&
           !slice_equals_nocase(value, "off") && !slice_equals_nocase(value, "no");
}

bool pg_read_startup(struct slice body, struct pg_startup *out)
{
    *out = (struct pg_startup){0};
    uint64_t version;
    if (!slice_take_uint(&body, 4, &version) || version >> 16 != 3)
        return false;
    bool has_user = false, has_database = false;
    for (struct slice key, value;;) {
        if (!slice_split(&body, '\0', &key))
            return false;
        if (key.len == 0)
            break;
        if (!slice_split(&body, '\0', &value) ||
            (slice_equals(key, "user") && !set_once(out->user, &has_user, value)) ||
            (slice_equals(key, "database") && !set_once(out->database, &has_database, value)))
            return false;
        out->copies_every_database |= asks_for_physical_replication(key, value);
    }
    if (!out->database[0])
        memcpy(out->database, out->user, PG_NAME_SIZE);
    return body.len == 0 && out->user[0];
}

void pg_put(struct buf *out, char type, struct slice body)
{
    if (type)
        buf_append(out, &type, 1);
    buf_append_uint(out, 4, body.len + 4);
    buf_append(out, body.ptr, body.len);
}

void pg_put_code(struct buf *out, char type, uint32_t code)
{
    AUTO_BUF struct buf body = {.max = 4};
    buf_append_uint(&body, 4, code);
    pg_put(out, type, buf_slice(&body));
}

static void put_field(struct buf *body, char code, const char *text)
{
    buf_append(body, &code, 1);
    buf_append(body, text, strlen(text) + 1);
}

void pg_put_error(struct buf *out, const char *sqlstate, const char *message, const char *hint)
{
    AUTO_BUF struct buf body = {.max = PG_MAX_MESSAGE};
    put_field(&body, 'S', "FATAL");
    put_field(&body, 'V', "FATAL");
    put_field(&body, 'C', sqlstate);
    put_field(&body, 'M', message);
    if (hint)
        put_field(&body, 'H', hint);
    buf_append(&body, "", 1);
    pg_put(out, 'E', buf_slice(&body));
}
