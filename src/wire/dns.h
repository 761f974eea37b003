/* dns.h: as much of DNS as a server needs that knows only IPv4 addresses and their names. */
#pragma once

#include "base/buf.h"

enum {
    DNS_PORT = 53,
    DNS_MAX_NAME = 253, /* as text */
    DNS_MAX_QUERY = 1232,
    DNS_MAX_ANSWER = 512,
};

enum dns_type { DNS_A = 1, DNS_PTR = 12, DNS_AAAA = 28 };

enum dns_code {
    DNS_IGNORE = -1, /* not a query: answering could start a loop */
    DNS_OK,
    DNS_MALFORMED,
    DNS_SERVER_FAILURE,
    DNS_NO_SUCH_NAME,
    DNS_NOT_IMPLEMENTED,
    DNS_BAD_VERSION = 16,
};

struct dns_query {
    uint16_t id, flags, type;
    bool has_edns;
    /* As it was spelled, with no final dot. A dot, space or unprintable byte within a label is a
     * '?', so that no such name can pass for a host's. */
    char name[DNS_MAX_NAME + 1];
    uint8_t question[DNS_MAX_NAME + 6]; /* as it came, for the answer to repeat */
    size_t question_len;
};

/* DNS_OK, or the code to answer with; unless that is DNS_IGNORE, out is fit to be answered. */
enum dns_code dns_parse(struct slice packet, struct dns_query *out);

/* These append at most DNS_MAX_ANSWER bytes. No answer may be cached. */
void dns_answer_empty(struct buf *out, const struct dns_query *query, enum dns_code code);
/* Addresses are in host byte order. */
void dns_answer_address(struct buf *out, const struct dns_query *query, uint32_t address);
/* The name must have come from dns_parse(). */
void dns_answer_name(struct buf *out, const struct dns_query *query, const char *name);

/* Whether the name is the domain or beneath it, in any case. */
bool dns_is_within(const char *name, const char *domain);
/* Reads D.C.B.A.in-addr.arpa. */
bool dns_reverse_address(const char *name, uint32_t *out);
