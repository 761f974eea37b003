/* poll_list.h: what the loop has instead of an epoll under gVisor. Some releases cannot save a TCP
 * socket that is in one, and a restored one can miss events. */
#pragma once

#include "guest/loop.h"

void poll_list_add(struct watch *w);
void poll_list_remove(struct watch *w);
/* As epoll_wait(), with each watch as its event's pointer. */
int poll_list_wait(struct epoll_event *ready, int most, int timeout);
