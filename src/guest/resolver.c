#include "guest/resolver.h"

#include "base/mem.h"
#include "guest/door_stream.h"
#include "guest/names.h"
#include "wire/dns.h"
#include "wire/door.h"
#include "wire/msg.h"

#include <stdlib.h>

enum { MAX_LOOKUPS = DOOR_MAX_STREAMS / 4, QUERIES_PER_TURN = 32 };

struct question {
    struct dns_query query;
    union endpoint client;
};

struct lookup {
    struct door_stream stream;
    struct question question;
};

static struct watch server;
static size_t lookup_count;

/* If it cannot be sent, the program asks again. */
static void send_answer(const struct question *q, const struct buf *answer)
{
    sendto(server.fd, answer->data, answer->len, 0, &q->client.any, endpoint_size(&q->client));
}

static void answer_empty(const struct question *q, enum dns_code code)
{
    AUTO_BUF struct buf answer = {.max = DNS_MAX_ANSWER};
    dns_answer_empty(&answer, &q->query, code);
    send_answer(q, &answer);
}

static void answer_address(const struct question *q, uint32_t address)
{
    AUTO_BUF struct buf answer = {.max = DNS_MAX_ANSWER};
    if (q->query.type != DNS_A)
        dns_answer_empty(&answer, &q->query, DNS_OK);
    else if (!address)
        dns_answer_empty(&answer, &q->query, DNS_SERVER_FAILURE);
    else
        dns_answer_address(&answer, &q->query, address);
    send_answer(q, &answer);
}

static void answer_reverse(const struct question *q)
{
    uint32_t address = 0;
    dns_reverse_address(q->query.name, &address);
    const char *name = address == INADDR_LOOPBACK ? "localhost" : names_at(address);
    AUTO_BUF struct buf answer = {.max = DNS_MAX_ANSWER};
    if (name && q->query.type == DNS_PTR)
        dns_answer_name(&answer, &q->query, name);
    else
        dns_answer_empty(&answer, &q->query, name ? DNS_OK : DNS_NO_SUCH_NAME);
    send_answer(q, &answer);
}

static void lookup_free(struct lookup *l)
{
    door_stream_reset(&l->stream);
    free(l);
    lookup_count--;
    watch_want(&server, EPOLLIN);
}

static void on_lost(void *lookup)
{
    answer_empty(&((struct lookup *)lookup)->question, DNS_SERVER_FAILURE);
    lookup_free(lookup);
}

static void on_frame(void *lookup, const struct frame *frame)
{
    const struct question *q = &((struct lookup *)lookup)->question;
    if (frame->type == FRAME_CLOSE && msg_has(frame->payload, DF_DENIAL))
        answer_empty(q, DNS_NO_SUCH_NAME);
    else if (frame->type == FRAME_CLOSE && msg_has(frame->payload, DF_PORT))
        answer_address(q, q->query.type == DNS_A ? names_grant(q->query.name, frame->payload) : 0);
    else
        answer_empty(q, DNS_SERVER_FAILURE);
    lookup_free(lookup);
}

static void ask_gate(const struct question *q)
{
    static const struct door_stream_ops ops = {.receive = on_frame, .lost = on_lost};
    struct lookup *l = mem_zalloc(sizeof *l);
    l->question = *q;
    l->stream = (struct door_stream){
        .ops = &ops,
        .owner = l,
        .asker = {.type = SOCK_DGRAM, .port = endpoint_port(&q->client)},
    };
    lookup_count++;
    door_stream_ask(&l->stream, DOOR_LOOKUP, q->query.name, 0);
}

static void serve(const struct question *q)
{
    const char *name = q->query.name;
    if (dns_is_within(name, "in-addr.arpa") || dns_is_within(name, "ip6.arpa"))
        answer_reverse(q);
    else if (dns_is_within(name, "localhost"))
        answer_address(q, INADDR_LOOPBACK);
    else if (q->query.type == DNS_AAAA || !*name)
        answer_empty(q, DNS_OK); /* its twin for IPv4 gets the verdict, so there is just one */
    else
        ask_gate(q);
}

static void on_query(void *unused)
{
    (void)unused;
    for (int i = 0; i < QUERIES_PER_TURN && lookup_count < MAX_LOOKUPS; i++) {
        uint8_t packet[DNS_MAX_QUERY];
        struct question q = {0};
        ssize_t len = recvfrom(server.fd, packet, sizeof packet, 0, &q.client.any,
                               &(socklen_t){sizeof q.client});
        if (len < 0)
            return;
        enum dns_code code = dns_parse(slice_of(packet, (size_t)len), &q.query);
        if (code == DNS_OK)
            serve(&q);
        else if (code != DNS_IGNORE)
            answer_empty(&q, code);
    }
    /* The rest wait in the socket. */
    if (lookup_count == MAX_LOOKUPS)
        watch_want(&server, 0);
}

int resolver_init(void)
{
    union endpoint at = endpoint_loopback(AF_INET, DNS_PORT);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    server = watch_of(fd, on_query, NULL);
    if (fd < 0 || bind(fd, &at.any, endpoint_size(&at)) < 0)
        return -1;
    watch_want(&server, EPOLLIN);
    return 0;
}
