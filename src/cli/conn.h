/* conn.h: one blocking HTTP connection to the daemon, for one thread. It connects when a request
 * needs it to, and repeats nothing: a broken connection is ERR_DAEMON_LOST. */
#pragma once

#include "base/mem.h"
#include "wire/http.h"
#include "json/json.h"

struct conn {
    int fd;
    bool never_starts_daemon;
    bool undelivered; /* the daemon certainly did not read all of the last request */
    bool reusable;
    struct buf in;
    size_t lent; /* bytes of `in` that the last conn_read() took */
    struct http_body body;
};

#define CONN_INIT ((struct conn){.fd = -1, .in.max = KIB(512)})
#define AUTO_CONN __attribute__((cleanup(conn_close)))

struct request {
    const char *method;
    const struct buf *url;
    const char *header; /* one more line, without its end; or NULL */
    const char *content_type;
    struct slice body;
    bool chunked; /* the body follows by conn_send_chunk() */
};

/* Connects, unless the connection is open and idle. */
int conn_open(struct conn *c, struct err *e);
/* Sends a request. If the daemon stops reading it, conn_await() tells why. */
int conn_send(struct conn *c, const struct request *request, struct err *e);
/* Empty content ends the body. False if the daemon reads no more: go on to conn_await(). */
bool conn_send_chunk(struct conn *c, struct slice content);
/* Waits for the head of the response. The daemon's error becomes e. */
int conn_await(struct conn *c, struct err *e);
/* conn_send(), then conn_await(). */
int conn_request(struct conn *c, const struct request *request, struct err *e);
/* 1 with the next part of the body, which is valid until the next call; 0 at its end; or -1. */
int conn_read(struct conn *c, struct slice *content, struct err *e);
/* The whole body, parsed; an empty body gives an empty object. */
json_t *conn_read_json(struct conn *c, struct err *e);
/* After a 101: the connection itself. What has already arrived on it is appended to `early`. */
int conn_take_over(struct conn *c, struct buf *early);
/* Hangs up, which aborts an unfinished upload. The connection can be used again. */
void conn_close(struct conn *c);
