#include "daemon/api/mcp/answer.h"

#include "base/mem.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A cut moves this far at most, to fall between lines. */
enum { NEAR = 200 };

void answer_init(struct answer *a)
{
    *a = (struct answer){.text.max = KIB(128), .images = json_array()};
}

void answer_free(struct answer *a)
{
    buf_free(&a->text);
    json_decref(a->images);
}

static void start_line(struct answer *a)
{
    if (a->text.len && a->text.data[a->text.len - 1] != '\n')
        buf_append(&a->text, "\n", 1);
}

void answer_say(struct answer *a, const char *fmt, ...)
{
    char line[KIB(6)];
    va_list values;
    va_start(values, fmt);
    vsnprintf(line, sizeof line, fmt, values);
    va_end(values);
    start_line(a);
    buf_printf(&a->text, "%s", line);
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

struct slice answer_shorten(struct slice text, size_t most)
{
    if (text.len <= most)
        return text;
    for (int i = 0; i < 3 && most && continues_character(text.ptr[most]); i++)
        most--;
    return slice_of(text.ptr, most);
}

static struct slice head_of(struct slice text, size_t most)
{
    const uint8_t *end = memrchr(text.ptr + most - NEAR, '\n', NEAR);
    return end ? slice_of(text.ptr, (size_t)(end - text.ptr) + 1) : answer_shorten(text, most);
}

static struct slice tail_of(struct slice text, size_t most)
{
    const uint8_t *start = text.ptr + text.len - most, *end = memchr(start, '\n', NEAR);
    for (int i = 0; i < 3 && continues_character(*start); i++)
        start++;
    start = end ? end + 1 : start;
    return slice_of(start, (size_t)(text.ptr + text.len - start));
}

bool answer_quote(struct answer *a, struct slice text, size_t most, uint64_t missing)
{
    if (text.len)
        start_line(a);
    if (text.len <= most) {
        buf_append(&a->text, text.ptr, text.len);
        return false;
    }
    struct slice head = head_of(text, most / 2), tail = tail_of(text, most / 2);
    buf_append(&a->text, head.ptr, head.len);
    answer_say(a, "[... %" PRIu64 " bytes cut ...]\n", text.len - head.len - tail.len + missing);
    buf_append(&a->text, tail.ptr, tail.len);
    return true;
}

const char *answer_image_type(struct slice bytes)
{
    struct slice form;
    if (slice_skip(&bytes, "\x89PNG\r\n\x1a\n"))
        return "image/png";
    if (slice_skip(&bytes, "\xff\xd8\xff"))
        return "image/jpeg";
    if (slice_skip(&bytes, "GIF87a") || slice_skip(&bytes, "GIF89a"))
        return "image/gif";
    if (slice_skip(&bytes, "RIFF") && slice_take(&bytes, 4, &form) && slice_skip(&bytes, "WEBP"))
        return "image/webp";
    return NULL;
}

bool answer_show(struct answer *a, struct slice image)
{
    const char *type = answer_image_type(image);
    if (!type || json_array_size(a->images) == ANSWER_MAX_IMAGES ||
        a->image_bytes + image.len > ANSWER_MAX_IMAGE_BYTES)
        return false;
    a->image_bytes += image.len;
    json_array_append_new(a->images, json_pack("{s:s,s:s,s:o}", "type", "image", "mimeType", type,
                                               "data", json_base64(image)));
    return true;
}

void answer_fail(struct answer *a, const struct err *e)
{
    answer_free(a);
    answer_init(a);
    answer_say(a, "Error: %s. %s", e->cause, e->remedy);
    a->is_error = true;
}

json_t *answer_describe(const struct answer *a)
{
    json_t *content =
        json_pack("[{s:s,s:o}]", "type", "text", "text", json_lossy(buf_slice(&a->text)));
    json_array_extend(content, a->images);
    return json_pack("{s:o,s:b}", "content", content, "isError", a->is_error);
}
