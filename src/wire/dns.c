#include "wire/dns.h"

#include <string.h>
#include <strings.h>

enum {
    HEADER_SIZE = 12,
    MAX_LABEL = 63,
    POINTER_TO_QUESTION = 0xc000 | HEADER_SIZE,
    CLASS_INTERNET = 1,
    TYPE_OPT = 41,
};

enum {
    FLAG_ANSWER = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
};

/* A query has nothing earlier to point at, so a compressed name is malformed. */
static bool take_name(struct slice *in, char out[DNS_MAX_NAME + 1])
{
    size_t len = 0;
    for (uint64_t size; slice_take_uint(in, 1, &size);) {
        if (size == 0) {
            out[len] = '\0';
            return true;
        }
        struct slice label;
        if (size > MAX_LABEL || (len > 0) + size > DNS_MAX_NAME - len ||
            !slice_take(in, size, &label))
            return false;
        if (len)
            out[len++] = '.';
        for (size_t i = 0; i < label.len; i++) {
            uint8_t c = label.ptr[i];
            out[len++] = (char)(c > ' ' && c <= '~' && c != '.' ? c : '?');
        }
    }
    return false;
}

static enum dns_code take_question(struct slice *in, struct dns_query *out)
{
    struct slice start = *in;
    uint64_t type, class;
    if (!take_name(in, out->name) || !slice_take_uint(in, 2, &type) ||
        !slice_take_uint(in, 2, &class))
        return DNS_MALFORMED;
    out->type = (uint16_t)type;
    out->question_len = start.len - in->len;
    memcpy(out->question, start.ptr, out->question_len);
    return class == CLASS_INTERNET ? DNS_OK : DNS_NOT_IMPLEMENTED;
}

/* Its options, such as cookies, are all ones that a server may ignore. */
static enum dns_code take_edns(struct slice *in, struct dns_query *out)
{
    uint64_t root_and_type, version, options_len;
    struct slice ignored;
    if (!slice_take_uint(in, 3, &root_and_type) || root_and_type != TYPE_OPT ||
        !slice_take(in, 3, &ignored) || !slice_take_uint(in, 1, &version) ||
        !slice_take(in, 2, &ignored) || !slice_take_uint(in, 2, &options_len) ||
        !slice_take(in, options_len, &ignored))
        return DNS_MALFORMED;
    out->has_edns = true;
    return version == 0 ? DNS_OK : DNS_BAD_VERSION;
}

enum dns_code dns_parse(struct slice packet, struct dns_query *out)
{
    uint64_t id, flags, questions, records, additional;
    if (!slice_take_uint(&packet, 2, &id) || !slice_take_uint(&packet, 2, &flags) ||
        !slice_take_uint(&packet, 2, &questions) || !slice_take_uint(&packet, 4, &records) ||
        !slice_take_uint(&packet, 2, &additional) || (flags & FLAG_ANSWER))
        return DNS_IGNORE;
    *out = (struct dns_query){.id = (uint16_t)id, .flags = (uint16_t)flags};
    if (flags & FLAG_OPCODE)
        return DNS_NOT_IMPLEMENTED;
    if (questions != 1 || records || additional > 1)
        return DNS_MALFORMED;
    enum dns_code code = take_question(&packet, out);
    return code == DNS_OK && additional ? take_edns(&packet, out) : code;
}

static void put_edns(struct buf *out, enum dns_code code)
{
    buf_append_uint(out, 3, TYPE_OPT);
    buf_append_uint(out, 2, DNS_MAX_QUERY);
    buf_append_uint(out, 1, (unsigned)code >> 4);
    buf_append_uint(out, 5, 0); /* version, flags, and no options */
}

static void put_answer(struct buf *out, const struct dns_query *query, enum dns_code code,
                       struct slice record)
{
    /* Without the last two, Go takes an empty answer for a referral to another server. */
    unsigned flags = (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED)) | FLAG_ANSWER |
                     FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE;
    buf_append_uint(out, 2, query->id);
    buf_append_uint(out, 2, flags | ((unsigned)code & 0xf));
    buf_append_uint(out, 2, query->question_len > 0);
    buf_append_uint(out, 2, record.len > 0);
    buf_append_uint(out, 2, 0);
    buf_append_uint(out, 2, query->has_edns);
    buf_append(out, query->question, query->question_len);
    if (record.len) {
        buf_append_uint(out, 2, POINTER_TO_QUESTION);
        buf_append_uint(out, 2, query->type);
        buf_append_uint(out, 2, CLASS_INTERNET);
        buf_append_uint(out, 4, 0); /* time to live */
        buf_append_uint(out, 2, record.len);
        buf_append(out, record.ptr, record.len);
    }
    if (query->has_edns)
        put_edns(out, code);
}

void dns_answer_empty(struct buf *out, const struct dns_query *query, enum dns_code code)
{
    put_answer(out, query, code, slice_str(""));
}

void dns_answer_address(struct buf *out, const struct dns_query *query, uint32_t address)
{
    AUTO_BUF struct buf record = {.max = sizeof address};
    buf_append_uint(&record, sizeof address, address);
    put_answer(out, query, DNS_OK, buf_slice(&record));
}

void dns_answer_name(struct buf *out, const struct dns_query *query, const char *name)
{
    AUTO_BUF struct buf record = {.max = DNS_MAX_NAME + 2};
    for (struct slice rest = slice_str(name), label; rest.len;) {
        slice_split(&rest, '.', &label);
        buf_append_uint(&record, 1, label.len);
        buf_append(&record, label.ptr, label.len);
    }
    buf_append_uint(&record, 1, 0);
    put_answer(out, query, DNS_OK, buf_slice(&record));
}

bool dns_is_within(const char *name, const char *domain)
{
    size_t name_len = strlen(name), domain_len = strlen(domain);
    if (name_len < domain_len)
        return false;
    size_t start = name_len - domain_len;
    return (start == 0 || name[start - 1] == '.') && strcasecmp(name + start, domain) == 0;
}

bool dns_reverse_address(const char *name, uint32_t *out)
{
    struct slice rest = slice_str(name), label;
    uint32_t address = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        uint64_t part;
        if (!slice_split(&rest, '.', &label) || label.len > 3 || !slice_to_u64(label, &part) ||
            part > UINT8_MAX)
            return false;
        address |= (uint32_t)part << shift;
    }
    if (!slice_equals_nocase(rest, "in-addr.arpa"))
        return false;
    *out = address;
    return true;
}
