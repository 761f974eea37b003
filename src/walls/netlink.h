/* netlink.h: building requests to the kernel's network stack, and sending them in one write. */
#pragma once

#include "base/buf.h"

/* Starts a message in m, with its family's fixed header. Messages and nested attributes end with
 * the matching call, given what their start returned. */
size_t netlink_begin(struct buf *m, uint16_t type, uint16_t flags, struct slice header);
void netlink_end(struct buf *m, size_t start);
size_t netlink_begin_nest(struct buf *m, uint16_t type);
void netlink_end_nest(struct buf *m, size_t start);

void netlink_put(struct buf *m, uint16_t type, struct slice value);
void netlink_put_str(struct buf *m, uint16_t type, const char *value);
void netlink_put_be32(struct buf *m, uint16_t type, uint32_t value);

/* Returns -1, with errno, if the kernel refuses any of the messages. None may ask for an answer. */
int netlink_request(int protocol, const struct buf *m);
