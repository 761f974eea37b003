/* Any packet gives a printable name and an answer that fits, matches its query and is never taken
 * for a query itself. */
#include "fuzz.h"

#include "wire/dns.h"

static void check_answer(struct slice packet, const struct dns_query *query, struct buf *answer)
{
    struct dns_query unused;
    assert(!answer->overflowed && memcmp(answer->data, packet.ptr, 2) == 0);
    assert(memcmp(answer->data + 12, packet.ptr + 12, query->question_len) == 0);
    assert(dns_parse(buf_slice(answer), &unused) == DNS_IGNORE);
    buf_free(answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice packet = slice_of(data, size);
    struct dns_query query;
    enum dns_code code = dns_parse(packet, &query);
    if (code == DNS_IGNORE)
        return 0;
    AUTO_BUF struct buf answer = {.max = DNS_MAX_ANSWER};
    dns_answer_empty(&answer, &query, code);
    check_answer(packet, &query, &answer);
    if (code != DNS_OK)
        return 0;

    size_t len = strlen(query.name);
    assert(query.question_len == (len ? len + 6 : 5) && !strstr(query.name, ".."));
    for (size_t i = 0; i < len; i++)
        assert(query.name[i] > ' ' && query.name[i] <= '~');
    uint32_t address = 0;
    if (dns_reverse_address(query.name, &address)) {
        assert(dns_is_within(query.name, "in-addr.arpa"));
        char longest[DNS_MAX_NAME + 1] = "";
        for (size_t i = 0; i < DNS_MAX_NAME; i++)
            longest[i] = i % 2 ? '.' : 'x';
        dns_answer_name(&answer, &query, longest);
    } else {
        dns_answer_address(&answer, &query, address);
    }
    check_answer(packet, &query, &answer);
    return 0;
}
