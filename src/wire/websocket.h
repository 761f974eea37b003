/* websocket.h: a server's side of RFC 6455, without extensions and with no I/O. Failures are
 * ERR_INVALID or ERR_TOO_LARGE, and the connection cannot be used after one. */
#pragma once

#include "wire/http.h"

enum { WEBSOCKET_MAX_HEAD = 14, WEBSOCKET_MAX_CONTROL = 125 };

enum websocket_opcode {
    WEBSOCKET_CONTINUATION,
    WEBSOCKET_TEXT,
    WEBSOCKET_BINARY,
    WEBSOCKET_CLOSE = 8,
    WEBSOCKET_PING,
    WEBSOCKET_PONG,
};

enum websocket_status {
    WEBSOCKET_NORMAL = 1000,
    WEBSOCKET_PROTOCOL_ERROR = 1002,
    WEBSOCKET_UNWANTED_DATA = 1003,
    WEBSOCKET_SERVER_ERROR = 1011,
};

struct websocket_frame {
    enum websocket_opcode opcode;
    bool is_final;
};

struct websocket_challenge {
    char text[61];
};

/* Checks that a request opens a WebSocket. The answer's Sec-WebSocket-Accept is the SHA-1 of the
 * challenge, in base64. */
int websocket_read_opening(const struct http_head *head, struct websocket_challenge *out,
                           struct err *e);
/* 1 when a client's whole frame was taken from in; 0 if more input is needed; or -1. Its content
 * replaces that of `payload`, whose ceiling it may not pass. Fragments are the caller's to join. */
int websocket_take(struct slice *in, struct websocket_frame *out, struct buf *payload,
                   struct err *e);
/* These append a message of one frame, whole or not at all. */
bool websocket_put(struct buf *out, enum websocket_opcode opcode, struct slice payload);
/* `reason` may be any bytes: it is made UTF-8, and cut to fit. */
bool websocket_put_close(struct buf *out, enum websocket_status status, const char *reason);
