#include "wire/http.h"

#include "base/mem.h"

#include <stdio.h>

bool http_put_header(struct buf *out, struct http_header header)
{
    return http_header_is_valid(header) &&
           buf_reserve(out, header.name.len + header.value.len + 4) &&
           buf_append(out, header.name.ptr, header.name.len) && buf_append(out, ": ", 2) &&
           buf_append(out, header.value.ptr, header.value.len) && buf_append(out, "\r\n", 2);
}

bool http_put_chunk(struct buf *out, struct slice content)
{
    if (content.len == 0)
        return true;
    char line[24];
    size_t line_len = (size_t)snprintf(line, sizeof line, "%zx\r\n", content.len);
    return buf_reserve(out, line_len + content.len + 2) && buf_append(out, line, line_len) &&
           buf_append(out, content.ptr, content.len) && buf_append(out, "\r\n", 2);
}

bool http_put_last_chunk(struct buf *out)
{
    return buf_append(out, "0\r\n\r\n", 5);
}

const char *http_status_text(int status)
{
    static const struct {
        int status;
        const char *text;
    } known[] = {
        {100, "Continue"},
        {101, "Switching Protocols"},
        {200, "OK"},
        {201, "Created"},
        {202, "Accepted"},
        {204, "No Content"},
        {206, "Partial Content"},
        {303, "See Other"},
        {304, "Not Modified"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {402, "Payment Required"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {410, "Gone"},
        {413, "Content Too Large"},
        {415, "Unsupported Media Type"},
        {416, "Range Not Satisfiable"},
        {422, "Unprocessable Content"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {501, "Not Implemented"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
        {507, "Insufficient Storage"},
    };
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (known[i].status == status)
            return known[i].text;
    return "Unknown";
}
