/* channel.h: the control channel as frames in and a bounded queue of frames out. The guest, and
 * with it the box, ends when the channel closes or the host breaks the framing. */
#pragma once

#include "guest/link.h"

int channel_init(int fd, link_receiver *receive);
/* Whether more DATA may be queued. Other frames always may. */
bool channel_has_room(void);
void channel_send(struct frame frame);
void channel_send_credit(uint32_t stream, size_t amount);
/* Writes what the channel takes now. */
void channel_flush(void);
void channel_forget_unsent(void);
