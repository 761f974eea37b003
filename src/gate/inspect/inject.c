#include "gate/inspect/credentials.h"

#include "base/mem.h"
#include "base/text.h"
#include "wire/url.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Servers echo, store, log or route on these, so a box could read a secret back from them. */
static const char *const NEVER_SWAPPED[] = {
    "host",
    "user-agent",
    "*-user-agent",
    "*referer",
    "origin",
    "from",
    "accept*",
    "content-*",
    "range",
    "if-*",
    "forwarded",
    "x-forwarded*",
    "x-real-ip",
    "*client-ip",
    "via",
    "x-original-*",
    "x-rewrite-*",
    "x-http-method*",
    "*request-id",
    "*requestid",
    "*correlation*",
    "*trace*",
    "baggage",
    "b3",
    "x-b3-*",
    "*idempotency*",
    "access-control*",
    "sec-*",
    "x-amz-meta-*",
    "x-goog-meta-*",
    "x-ms-meta-*",
    "x-amz-tagging",
    "upload-metadata",
    "link",
    "location",
    "destination",
    "slug",
    "x-title",
    "last-event-id",
    "cache-control",
    "prefer",
    "expect",
    "connection",
    "upgrade",
    "te",
    "trailer",
    "x-requested-with",
    "grpc-*",
    NULL,
};

struct rewrite {
    const struct bound *bound;
    const struct injection *how;
    struct complaint *why;
};

static struct slice value_of(const json_t *secret)
{
    const json_t *value = json_object_get(secret, "value");
    return json_slice(value);
}

void credentials_watch(const struct bound *bound, struct scrubber *scrubber)
{
    /* Servers drop the white space around a header's value. */
    for (size_t i = 0; i < bound->count; i++) {
        const json_t *secret = json_object_get(bound->box->secrets, bound->bindings[i]->name);
        scrub_add_spellings(scrubber, slice_trim(value_of(secret)));
    }
}

bool basic_decode(struct buf *out, struct slice value)
{
    struct slice scheme;
    return slice_split(&value, ' ', &scheme) && slice_equals_nocase(scheme, "basic") &&
           text_base64_decode(out, slice_trim(value));
}

static bool fits_header(struct slice value)
{
    for (size_t i = 0; i < value.len; i++)
        if (iscntrl(value.ptr[i]) && value.ptr[i] != '\t')
            return false;
    return true;
}

static const char *find_fault(const json_t *secret, bool in_header, int64_t now_ms)
{
    struct slice value = value_of(secret);
    int64_t expires_at = json_integer_at(secret, "expires_at");
    if (expires_at && expires_at <= now_ms)
        return "has expired";
    if (!value.len)
        return "has no value";
    if (value.len > CREDENTIAL_MAX)
        return "is longer than 16 KiB";
    if (in_header && !fits_header(value))
        return "has a line break or another control character, which no header can hold";
    return NULL;
}

static bool take_value(const struct rewrite *r, const struct secret_binding *binding,
                       struct slice *out)
{
    const json_t *secret = json_object_get(r->bound->box->secrets, binding->name);
    const char *fault = find_fault(secret, binding->position != SECRET_QUERY, r->how->now_ms);
    if (fault) {
        snprintf(r->why->text, sizeof r->why->text, "the secret %s %s", binding->name, fault);
        return false;
    }
    *out = value_of(secret);
    for (size_t i = 0; i < json_array_size(r->how->used); i++)
        if (strcmp(json_string_value(json_array_get(r->how->used, i)), binding->name) == 0)
            return true;
    json_array_append_new(r->how->used, json_string(binding->name));
    return true;
}

static bool keep(const struct rewrite *r, const struct buf *text, struct slice *out)
{
    if (text->overflowed || r->how->shelf->size + text->len > CREDENTIAL_MAX_REWRITE) {
        snprintf(r->why->text, sizeof r->why->text,
                 "the parts of the request that hold secrets would pass 64 KiB");
        return false;
    }
    *out = shelf_keep(r->how->shelf, slice_trim(buf_slice(text)));
    return true;
}

static bool keep_basic(const struct rewrite *r, const struct buf *pair, struct slice *out)
{
    AUTO_BUF struct buf text = {.max = CREDENTIAL_MAX_REWRITE, .overflowed = pair->overflowed};
    buf_printf(&text, "Basic ");
    size_t start = text.len;
    text_base64_encode(&text, buf_slice(pair));
    scrub_add(r->how->scrubber, slice_of(text.data + start, text.len - start));
    return keep(r, &text, out);
}

static bool is_word_byte(uint8_t c)
{
    return isalnum(c) || c == '_';
}

/* Where the word first stands by itself, at `from` or later; or text.len. */
static size_t find_word(struct slice text, size_t from, struct slice word)
{
    for (const uint8_t *at; (at = memmem(text.ptr + from, text.len - from, word.ptr, word.len));) {
        size_t start = (size_t)(at - text.ptr), end = start + word.len;
        if ((!start || !is_word_byte(at[-1])) && (end == text.len || !is_word_byte(text.ptr[end])))
            return start;
        from = start + 1;
    }
    return text.len;
}

/* Appends text with the secret for each placeholder. */
static bool swap_in_text(const struct rewrite *r, const struct secret_binding *binding,
                         struct slice placeholder, struct slice text, struct buf *out)
{
    struct slice value;
    if (!take_value(r, binding, &value))
        return false;
    size_t done = 0;
    for (size_t at; (at = find_word(text, done, placeholder)) < text.len;) {
        buf_append(out, text.ptr + done, at - done);
        buf_append(out, value.ptr, value.len);
        done = at + placeholder.len;
    }
    buf_append(out, text.ptr + done, text.len - done);
    return true;
}

static bool swap_in_header(const struct rewrite *r, const struct secret_binding *binding,
                           struct slice placeholder, struct http_header *header)
{
    AUTO_BUF struct buf pair = {.max = CREDENTIAL_MAX_REWRITE};
    AUTO_BUF struct buf swapped = {.max = CREDENTIAL_MAX_REWRITE};
    bool is_basic = basic_decode(&pair, header->value);
    struct slice text = is_basic ? buf_slice(&pair) : header->value;
    if (find_word(text, 0, placeholder) == text.len || field_is_among(header->name, NEVER_SWAPPED))
        return true;
    if (!swap_in_text(r, binding, placeholder, text, &swapped))
        return false;
    return is_basic ? keep_basic(r, &swapped, &header->value) : keep(r, &swapped, &header->value);
}

static bool swap(const struct rewrite *r, const struct secret_binding *binding,
                 struct message *request)
{
    struct placeholder placeholder = policy_placeholder(binding->name);
    for (size_t i = 0; i < request->header_count; i++)
        if (!swap_in_header(r, binding, slice_str(placeholder.text), &request->headers[i]))
            return false;
    return true;
}

static bool set_header(const struct rewrite *r, const struct secret_binding *binding,
                       struct message *request)
{
    struct slice value;
    if (!take_value(r, binding, &value))
        return false;
    bool is_basic = binding->position == SECRET_BASIC;
    AUTO_BUF struct buf text = {.max = CREDENTIAL_MAX_REWRITE};
    if (is_basic)
        buf_printf(&text, "%s:", binding->key);
    else if (binding->prefix)
        buf_printf(&text, "%s", binding->prefix);
    buf_append(&text, value.ptr, value.len);
    if (!(is_basic ? keep_basic(r, &text, &value) : keep(r, &text, &value)))
        return false;
    const char *name = is_basic ? "Authorization" : binding->key;
    message_set(request, shelf_keep(r->how->shelf, slice_str(name)), value);
    return true;
}

/* The other parameters keep their bytes and their order. */
static bool set_parameter(const struct rewrite *r, const struct secret_binding *binding,
                          struct message *request)
{
    struct slice secret, path = target_path(request->target), query = target_query(request->target);
    if (slice_equals(path, "*"))
        return true;
    if (!take_value(r, binding, &secret))
        return false;
    AUTO_BUF struct buf target = {.max = CREDENTIAL_MAX_REWRITE};
    buf_append(&target, path.ptr, path.len);
    buf_append(&target, "?", 1);
    const char *const names[] = {binding->key, NULL};
    for (struct slice name, value; query_next(&query, &name, &value);) {
        if (parameter_is_among(name, names))
            continue;
        const uint8_t *end = value.ptr + value.len;
        buf_append(&target, name.ptr, (size_t)(end - name.ptr));
        buf_append(&target, query.len ? (const char *)end : "&", 1);
    }
    if (target.len && target.data[target.len - 1] == ';')
        target.data[target.len - 1] = '&';
    url_encode(&target, slice_str(binding->key));
    buf_append(&target, "=", 1);
    url_encode(&target, secret);
    return keep(r, &target, &request->target);
}

static bool inject(const struct rewrite *r, const struct secret_binding *binding,
                   struct message *request)
{
    switch (binding->position) {
    case SECRET_SWAPPED:
        return swap(r, binding, request);
    case SECRET_HEADER:
    case SECRET_BASIC:
        return set_header(r, binding, request);
    case SECRET_QUERY:
        return set_parameter(r, binding, request);
    case SECRET_POSTGRES:
        break;
    }
    return true;
}

bool credentials_inject(const struct bound *bound, const struct injection *how,
                        struct message *request, struct complaint *why)
{
    const struct rewrite r = {bound, how, why};
    const struct slice target = request->target;
    bool has_mirror = false; /* several may share a host, and the first that applies is meant */
    for (size_t i = 0; i < bound->count; i++) {
        const struct secret_binding *binding = bound->bindings[i];
        if ((!how->secure && !binding->allows_plain_http) ||
            (binding->mirror && (has_mirror || !how->does_what_it_says)) ||
            !policy_secret_applies(binding, request->method, target))
            continue;
        has_mirror |= binding->mirror != NULL;
        if (!inject(&r, binding, request))
            return false;
    }
    return true;
}
