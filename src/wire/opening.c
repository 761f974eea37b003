#include "wire/opening.h"

#include "base/mem.h"

#include <string.h>

/* Each byte of a header lies in a range. */
struct pattern {
    enum opening opening;
    size_t len;
    uint8_t low[8], high[8];
};

static const struct pattern PATTERNS[] = {
    /* A handshake record that starts a ClientHello; or, as some servers put up with, one of a
     * single byte, an empty one, or a warning ahead of it. */
    {OPENING_TLS, 7, {22, 0, 0, 0, 0, 1, 0}, {22, 15, 255, 255, 255, 1, 0}},
    {OPENING_TLS, 6, {22, 0, 0, 0, 1, 1}, {22, 15, 255, 0, 1, 1}},
    {OPENING_TLS, 6, {22, 3, 0, 0, 0, 1}, {22, 3, 255, 255, 255, 1}},
    {OPENING_TLS, 7, {22, 3, 0, 0, 0, 22, 3}, {22, 3, 255, 0, 0, 22, 3}},
    {OPENING_TLS, 6, {21, 0, 0, 0, 2, 1}, {21, 15, 255, 0, 2, 1}},
    {OPENING_SSL2, 4, {128, 0, 1, 3}, {255, 255, 1, 3}},
    /* A length, then version 3, or the code of a cancel, SSL or GSS request. */
    {OPENING_POSTGRES, 8, {0, 0, 0, 0, 0, 3, 0, 0}, {0, 0, 39, 255, 0, 3, 255, 255}},
    {OPENING_POSTGRES, 8, {0, 0, 0, 0, 4, 210, 22, 46}, {0, 0, 39, 255, 4, 210, 22, 48}},
};

static const char PREFACE[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

static enum opening match_patterns(struct slice bytes)
{
    enum opening verdict = OPENING_OTHER;
    for (const struct pattern *p = PATTERNS; p < PATTERNS + ARRAY_LEN(PATTERNS); p++) {
        size_t i = 0;
        while (i < p->len && i < bytes.len && bytes.ptr[i] >= p->low[i] &&
               bytes.ptr[i] <= p->high[i])
            i++;
        if (i == p->len)
            return p->opening;
        if (i == bytes.len)
            verdict = OPENING_UNSURE;
    }
    return verdict;
}

/* All that some server splits a request line at: Python's reads it as Latin-1. */
static bool is_blank(uint8_t c)
{
    return (c >= '\t' && c <= '\r') || (c >= 0x1c && c <= ' ') || c == 0x85 || c == 0xa0;
}

static bool is_usual_method(struct slice word)
{
    static const char *const methods[] = {"GET",    "HEAD",    "POST",  "PUT",
                                          "DELETE", "OPTIONS", "PATCH", "TRACE"};
    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (slice_equals(word, methods[i]))
            return true;
    return false;
}

/* Reads the last byte of `word`, which is in the line after its method. */
static enum opening scan_word(struct opening_scan *scan, struct slice word)
{
    bool starts_path =
        !scan->has_target && (slice_equals(word, "/") || slice_equals_nocase(word, "http://") ||
                              slice_equals_nocase(word, "https://"));
    scan->has_path |= starts_path;
    /* Some servers need no version, or take another protocol's. */
    bool is_http = slice_equals_nocase(word, "HTTP/") || (starts_path && scan->has_usual_method);
    return is_http ? OPENING_HTTP1 : OPENING_UNSURE;
}

static enum opening scan_byte(struct opening_scan *scan, const uint8_t *bytes)
{
    uint8_t c = bytes[scan->position];
    struct slice word = slice_of(bytes + scan->word_start, scan->position - scan->word_start);
    if (!is_blank(c) && scan->part == SCAN_REST)
        return word.len < 8 ? scan_word(scan, slice_of(word.ptr, word.len + 1)) : OPENING_UNSURE;
    if (!is_blank(c)) {
        scan->part = SCAN_METHOD;
        return c > ' ' && c < 0x7f ? OPENING_UNSURE : OPENING_OTHER;
    }
    if (c == '\n' && scan->part != SCAN_BLANKS)
        return OPENING_OTHER;
    if (scan->part == SCAN_METHOD) {
        scan->has_usual_method = is_usual_method(word);
        scan->part = SCAN_REST;
    } else if (word.len) {
        scan->has_target = true;
    }
    scan->word_start = scan->position + 1;
    return OPENING_UNSURE;
}

static enum opening scan_line(struct opening_scan *scan, struct slice bytes)
{
    for (; scan->position < min_u64(bytes.len, OPENING_MAX); scan->position++) {
        enum opening verdict = scan_byte(scan, bytes.ptr);
        if (verdict != OPENING_UNSURE)
            return verdict;
    }
    if (scan->position < OPENING_MAX)
        return OPENING_UNSURE;
    return scan->part == SCAN_BLANKS || scan->has_path ? OPENING_HTTP1 : OPENING_OTHER;
}

enum opening opening_recognise(struct opening_scan *scan, struct slice bytes)
{
    enum opening binary = match_patterns(bytes);
    if (binary != OPENING_OTHER)
        return binary;
    enum opening line = scan_line(scan, bytes);
    size_t compared = min_u64(bytes.len, strlen(PREFACE));
    if (line != OPENING_HTTP1 || memcmp(bytes.ptr, PREFACE, compared) != 0)
        return line;
    return compared == strlen(PREFACE) ? OPENING_HTTP2 : OPENING_PREFACE;
}
