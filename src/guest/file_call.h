/* file_call.h: the inside of a worker. It talks to the guest in packets of a frame type (1 byte)
 * and a payload, and it blocks as it likes. */
#pragma once

#include "guest/user.h"
#include "wire/frame.h"

#include <limits.h>
#include <sys/stat.h>

enum { FILE_CALL_MAX_PACKET = 1 + FRAME_MAX_DATA };

struct file_call {
    int socket_fd;
    struct slice request;
    char path[PATH_MAX];
    int cwd_errno;     /* why the box's working directory could not be entered, or 0 */
    struct buf result; /* becomes the CLOSE */
    struct buf packet;
};

typedef int file_handler(struct file_call *call, struct err *e);

struct file_op {
    uint8_t op;
    bool takes_input;
    file_handler *run;
};

file_handler file_op_read, file_op_write, file_op_stat, file_op_list, file_op_mkdir, file_op_move,
    file_op_remove, file_op_pack, file_op_unpack, file_op_watch, file_op_place, file_op_settle;

/* NULL if op is not a file operation. */
const struct file_op *file_op_find(uint8_t op);
/* Becomes the user, runs the operation and sends its CLOSE. */
void file_call_run(const struct file_op *op, int socket_fd, struct slice request,
                   const struct user *user, const char *cwd);
int file_call_packet(int socket_fd, enum frame_type type, struct slice payload);

int file_call_get_path(const struct file_call *call, uint8_t tag, char out[PATH_MAX],
                       struct err *e);
/* Sends a REPLY, or DATA that is not empty. */
int file_call_send(struct file_call *call, enum frame_type type, struct slice payload,
                   struct err *e);
/* 1 with the next DATA, valid until the next call; 0 at EOF; -1 if the host gave up. */
int file_call_receive(struct file_call *call, struct slice *data, struct err *e);
/* Appends an entry's fields. dir_fd and name lead to it, in case it is a link. */
void file_call_describe(struct buf *m, const struct stat *st, int dir_fd, const char *name);

/* In file_details.c. */
/* Appends the rest of them, if the request asks for that. `path` leads to the entry. */
void file_call_add_details(const struct file_call *call, struct buf *m, const struct stat *st,
                           const char *path);
/* Gives the file the request's attributes. */
int file_call_set_xattrs(const struct file_call *call, int fd, struct err *e);
