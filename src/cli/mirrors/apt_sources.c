#include "cli/mirrors/apt_sources.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/mirrors/words.h"

#include <ctype.h>
#include <string.h>

static void set_field(json_t *stanza, struct slice name, struct slice value)
{
    AUTO_FREE char *key = slice_dup(slice_trim(name));
    for (char *c = key; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    json_object_set_new(stanza, key, json_lossy(slice_trim(value)));
}

/* The lines that continue a field, which may have comments among them. */
static void take_continuation(struct slice *text, struct buf *value)
{
    for (struct slice rest = *text, line; rest.len && strchr(" \t#", rest.ptr[0]); *text = rest) {
        slice_split(&rest, '\n', &line);
        if (!slice_trim(line).len)
            return;
        if (line.ptr[0] != '#')
            buf_printf(value, "\n%.*s", WORD_ARGS(line));
    }
}

void apt_read_deb822(struct slice text, json_t *stanzas)
{
    json_t *stanza = NULL;
    for (struct slice line, name; text.len;) {
        slice_split(&text, '\n', &line);
        if (!slice_trim(line).len)
            stanza = NULL;
        if (slice_skip_nocase(&line, "#") || !slice_split(&line, ':', &name))
            continue;
        if (!stanza) {
            stanza = json_object();
            json_array_append_new(stanzas, stanza);
        }
        AUTO_BUF struct buf value = {.max = line.len + text.len + 1};
        buf_append(&value, line.ptr, line.len);
        take_continuation(&text, &value);
        set_field(stanza, name, buf_slice(&value));
    }
}

void apt_read_one_line(struct slice text, json_t *stanzas)
{
    for (struct slice whole, line, type, options, word, name; text.len;) {
        slice_split(&text, '\n', &whole);
        slice_split(&whole, '#', &line);
        if (!words_next(&line, &type))
            continue;
        json_t *stanza = json_object();
        json_array_append_new(stanzas, stanza);
        line = slice_trim(line);
        if (slice_skip_nocase(&line, "[") && slice_split(&line, ']', &options))
            while (words_next(&options, &word) && slice_split(&word, '=', &name))
                set_field(stanza, slice_equals(name, "arch") ? slice_str("architectures") : name,
                          word);
        set_field(stanza, slice_str("types"), type);
        if (words_next(&line, &word))
            set_field(stanza, slice_str("uris"), words_unquote(word));
        if (words_next(&line, &word))
            set_field(stanza, slice_str("suites"), word);
        set_field(stanza, slice_str("components"), line);
    }
}

bool apt_dearmour(struct buf *out, struct slice text)
{
    bool found = false;
    for (struct slice body, line; words_between(&text, "-----BEGIN PGP PUBLIC KEY BLOCK-----",
                                                "-----END PGP PUBLIC KEY BLOCK-----", &body);) {
        AUTO_BUF struct buf base64 = {.max = body.len};
        while (body.len) {
            slice_split(&body, '\n', &line);
            line = slice_trim(line);
            /* Not a header, nor deb822's empty line, nor the checksum. */
            if (line.len && !memchr(line.ptr, ':', line.len) && !slice_equals(line, ".") &&
                !(line.len == 5 && line.ptr[0] == '='))
                buf_append(&base64, line.ptr, line.len);
        }
        found |= text_base64_decode(out, buf_slice(&base64));
    }
    return found;
}
