/* launcher.h: asking the launcher, which answers each request on a link of its own. */
#pragma once

#include "base/packet.h"
#include "daemon/tier/backend.h"
#include "loop/loop.h"
#include "wire/launcher.h"

/* Start one as {.fd = -1}. */
struct link {
    int fd;
    struct watch readable;
};

/* When the launcher goes, so does the daemon. */
void launcher_init(int fd);
/* Sends op with these fields, and returns our end of its link. */
int launcher_ask(enum launcher_op op, struct slice fields, int socket_type, struct err *e);
/* The same for a link of messages; it wakes task for whatever then arrives. */
int link_open(struct link *link, enum launcher_op op, struct slice fields, struct task *task,
              struct err *e);
/* The same for an operation on a box or a snapshot, wherever that is. */
int link_open_to(const struct backend *backend, struct link *link, enum launcher_op op,
                 struct slice fields, struct task *task, struct err *e);
/* Never waits. */
void link_send(const struct link *link, struct slice message);
/* 1 with a message, valid until the next call; 0 if there is none yet; -1 once it is closed. */
int link_receive(struct link *link, struct slice *message, struct packet_fds *fds);
void link_close(struct link *link);
