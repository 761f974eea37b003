#include "walls/netlink.h"

#include "base/fd.h"

#include <endian.h>
#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

static void put_padded(struct buf *m, struct slice bytes)
{
    buf_append(m, bytes.ptr, bytes.len);
    buf_append_uint(m, NLMSG_ALIGN(bytes.len) - bytes.len, 0);
}

size_t netlink_begin(struct buf *m, uint16_t type, uint16_t flags, struct slice header)
{
    size_t start = m->len;
    struct nlmsghdr common = {.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags};
    buf_append(m, &common, sizeof common);
    put_padded(m, header);
    return start;
}

void netlink_end(struct buf *m, size_t start)
{
    uint32_t len = (uint32_t)(m->len - start);
    if (!m->overflowed)
        memcpy(m->data + start, &len, sizeof len);
}

void netlink_put(struct buf *m, uint16_t type, struct slice value)
{
    struct nlattr header = {.nla_len = (uint16_t)(sizeof header + value.len), .nla_type = type};
    buf_append(m, &header, sizeof header);
    put_padded(m, value);
}

size_t netlink_begin_nest(struct buf *m, uint16_t type)
{
    size_t start = m->len;
    netlink_put(m, NLA_F_NESTED | type, slice_str(""));
    return start;
}

void netlink_end_nest(struct buf *m, size_t start)
{
    uint16_t len = (uint16_t)(m->len - start);
    if (!m->overflowed)
        memcpy(m->data + start, &len, sizeof len);
}

void netlink_put_str(struct buf *m, uint16_t type, const char *value)
{
    netlink_put(m, type, slice_of(value, strlen(value) + 1));
}

void netlink_put_be32(struct buf *m, uint16_t type, uint32_t value)
{
    uint32_t big_endian = htobe32(value);
    netlink_put(m, type, slice_of(&big_endian, sizeof big_endian));
}

int netlink_request(int protocol, const struct buf *m)
{
    if (m->overflowed) {
        errno = ENOBUFS;
        return -1;
    }
    AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);
    if (fd < 0 || send(fd, m->data, m->len, 0) < 0)
        return -1;
    /* The kernel does the work within send(), so any refusal is waiting by now. */
    struct {
        struct nlmsghdr header;
        struct nlmsgerr body;
    } refusal = {0};
    if (recv(fd, &refusal, sizeof refusal, MSG_DONTWAIT) < 0)
        return errno == EAGAIN ? 0 : -1;
    errno = -refusal.body.error;
    return -1;
}
