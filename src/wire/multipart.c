#include "wire/multipart.h"

#include "wire/http.h"

#include <stdio.h>
#include <string.h>

enum { BEFORE_FIRST, AFTER_DELIMITER, IN_CONTENT, AFTER_LAST };
enum { LONGEST_BOUNDARY = 70 };

static int refuse(const char *what, struct err *e)
{
    err_set(e, &ERR_INVALID, "the multipart body has %s", what);
    return err_remedy(e, "Send multipart/form-data as RFC 7578 describes it.");
}

/* Browsers and Node.js write these three as %22, %0D and %0A; others put a backslash first. */
static bool take_quoted(struct slice *in, struct buf *value)
{
    for (struct slice letter; !slice_skip(in, "\"");) {
        const char *meant = slice_skip(in, "%22") || slice_skip(in, "\\\"") ? "\""
                            : slice_skip(in, "\\\\")                        ? "\\"
                            : slice_skip(in, "%0D")                         ? "\r"
                            : slice_skip(in, "%0A")                         ? "\n"
                                                                            : NULL;
        if (meant)
            letter = slice_str(meant);
        else if (!slice_take(in, 1, &letter))
            return false;
        buf_append(value, letter.ptr, 1);
    }
    return true;
}

/* 1 with the value of a header's parameter, 0 if it has none, or -1. */
static int find_parameter(struct slice header, const char *wanted, char *out, size_t size)
{
    struct slice name, rest;
    for (slice_split(&header, ';', &rest); slice_split(&header, '=', &name);) {
        AUTO_BUF struct buf value = {.max = MULTIPART_MAX_HEAD};
        while (memchr(name.ptr, ';', name.len)) /* parameters without a value come before it */
            slice_split(&name, ';', &rest);
        header = http_trim(header);
        if (slice_skip(&header, "\"") && !take_quoted(&header, &value))
            return -1;
        slice_split(&header, ';', &rest);
        rest = http_trim(rest);
        buf_append(&value, rest.ptr, rest.len);
        if (slice_equals_nocase(http_trim(name), wanted))
            return slice_to_str(buf_slice(&value), out, size) ? 1 : -1;
    }
    return 0;
}

int multipart_start(struct multipart *m, struct slice content_type, struct err *e)
{
    char boundary[LONGEST_BOUNDARY + 1];
    *m = (struct multipart){.state = BEFORE_FIRST};
    if (find_parameter(content_type, "boundary", boundary, sizeof boundary) <= 0 || !*boundary)
        return refuse("no boundary of 1 to 70 bytes", e);
    snprintf(m->delimiter, sizeof m->delimiter, "\r\n--%s", boundary);
    return 0;
}

static int read_disposition(struct multipart *m, struct slice value, struct err *e)
{
    int named = find_parameter(value, "name", m->name, sizeof m->name);
    int filed = find_parameter(value, "filename", m->filename, sizeof m->filename);
    m->has_filename = filed > 0;
    return named < 0 || filed < 0 ? refuse("a name that is broken or too long", e) : 0;
}

static enum multipart_event take_head(struct multipart *m, struct slice *in, struct err *e)
{
    struct slice rest = *in, head, line, name;
    if (slice_skip(&rest, "--")) {
        m->state = AFTER_LAST;
        slice_take(in, in->len, &rest);
        return MULTIPART_END;
    }
    size_t within = in->len < MULTIPART_MAX_HEAD ? in->len : MULTIPART_MAX_HEAD;
    const uint8_t *end = within ? memmem(in->ptr, within, "\r\n\r\n", 4) : NULL;
    if (!end)
        return in->len < MULTIPART_MAX_HEAD ? MULTIPART_MORE : refuse("a head that is too long", e);
    slice_take(in, (size_t)(end - in->ptr) + 4, &head);
    *m->name = *m->filename = '\0';
    m->has_filename = false;
    while (slice_split(&head, '\n', &line)) {
        line.len -= line.len && line.ptr[line.len - 1] == '\r';
        if (slice_split(&line, ':', &name) && slice_equals_nocase(name, "Content-Disposition") &&
            read_disposition(m, line, e) < 0)
            return MULTIPART_FAILED;
    }
    m->state = IN_CONTENT;
    return MULTIPART_PART;
}

/* What comes before the delimiter, or before what may still become it. */
static struct slice take_until(struct slice *in, const char *delimiter)
{
    size_t len = strlen(delimiter);
    const uint8_t *found = in->len ? memmem(in->ptr, in->len, delimiter, len) : NULL;
    struct slice before;
    slice_take(in,
               found           ? (size_t)(found - in->ptr)
               : in->len < len ? 0
                               : in->len - len + 1,
               &before);
    return before;
}

enum multipart_event multipart_take(struct multipart *m, struct slice *in, struct slice *content,
                                    struct err *e)
{
    if (m->state == AFTER_LAST) {
        slice_take(in, in->len, content);
        return MULTIPART_END;
    }
    if (m->state == BEFORE_FIRST) {
        const char *first = m->delimiter + strlen("\r\n");
        take_until(in, first);
        if (!slice_skip(in, first))
            return MULTIPART_MORE;
        m->state = AFTER_DELIMITER;
    }
    if (m->state == AFTER_DELIMITER)
        return take_head(m, in, e);
    *content = take_until(in, m->delimiter);
    if (content->len)
        return MULTIPART_CONTENT;
    if (!slice_skip(in, m->delimiter))
        return MULTIPART_MORE;
    m->state = AFTER_DELIMITER;
    return MULTIPART_PART_END;
}
