#include "wire/tar_format.h"

#include <string.h>

static int malformed(struct err *e)
{
    return err_set(e, &ERR_BAD_ARCHIVE, "the archive has a malformed extended header");
}

static int read_name(struct slice name, char out[TAR_MAX_PATH + 1], struct err *e)
{
    if (name.len > TAR_MAX_PATH) {
        err_set(e, &ERR_TOO_LARGE, "a name in the archive is longer than %d bytes: %.200s",
                TAR_MAX_PATH, (const char *)name.ptr);
        return err_remedy(e, "Shorten the path.");
    }
    return slice_to_str(name, out, TAR_MAX_PATH + 1) ? 0 : malformed(e);
}

/* Decimal seconds, with an optional sign and fraction. */
static bool parse_time(struct slice text, struct timespec *out)
{
    enum { SECOND = 1000000000 };
    struct slice whole;
    bool negative = text.len && text.ptr[0] == '-' && slice_take(&text, 1, &whole);
    slice_split(&text, '.', &whole);
    uint64_t seconds;
    if (!slice_to_u64(whole, &seconds) || seconds > INT64_MAX)
        return false;
    long nanoseconds = 0, scale = SECOND;
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] < '0' || text.ptr[i] > '9')
            return false;
        scale /= 10;
        nanoseconds += (text.ptr[i] - '0') * scale;
    }
    *out = (struct timespec){negative ? -(time_t)seconds : (time_t)seconds, nanoseconds};
    if (negative && nanoseconds)
        *out = (struct timespec){out->tv_sec - 1, SECOND - nanoseconds};
    return true;
}

/* An empty value withdraws an earlier one. */
static int read_record(struct slice key, struct slice value, struct tar_overrides *next,
                       struct err *e)
{
    static const char sparse[] = "GNU.sparse.";
    struct slice start;
    if (slice_equals(key, "path"))
        return next->sparse && next->path[0] ? 0 : read_name(value, next->path, e);
    if (slice_equals(key, "linkpath"))
        return read_name(value, next->link, e);
    if (slice_equals(key, "size")) {
        next->has_size = value.len > 0;
        if (value.len && (!slice_to_u64(value, &next->size) || next->size > INT64_MAX))
            return malformed(e);
    } else if (slice_equals(key, "mtime")) {
        next->has_mtime = value.len > 0;
        if (value.len && !parse_time(value, &next->mtime))
            return malformed(e);
    } else if (slice_take(&key, strlen(sparse), &start) && slice_equals(start, sparse)) {
        next->sparse = true;
        /* A sparse member's own path is made up; the refusal should give the true one. */
        if (slice_equals(key, "name"))
            return read_name(value, next->path, e);
    }
    return 0;
}

/* A record is "LENGTH KEY=VALUE\n", and LENGTH counts all of it. */
static bool take_record(struct slice *text, struct slice *key, struct slice *value)
{
    struct slice rest = *text, digits;
    uint64_t len;
    if (!slice_split(&rest, ' ', &digits) || !slice_to_u64(digits, &len) || len <= digits.len + 1 ||
        !slice_take(text, len, value) || value->ptr[len - 1] != '\n')
        return false;
    value->len--;
    return slice_split(value, ' ', &digits) && slice_split(value, '=', key);
}

int tar_read_extended(char flag, struct slice text, struct tar_overrides *next, struct err *e)
{
    struct slice key, value;
    if (flag != TAR_FLAG_PAX) {
        slice_split(&text, '\0', &value);
        return read_name(value, flag == TAR_FLAG_GNU_LONG_NAME ? next->path : next->link, e);
    }
    while (text.len) {
        if (!take_record(&text, &key, &value))
            return malformed(e);
        if (read_record(key, value, next, e) < 0)
            return -1;
    }
    return 0;
}
