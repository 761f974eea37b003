/* client_hello.h: the server name in the first message of a TLS client. No I/O. */
#pragma once

#include "base/buf.h"

enum { CLIENT_HELLO_MAX = 32 * 1024 }; /* with the headers of its records */

enum client_hello_status { CLIENT_HELLO_MORE, CLIENT_HELLO_OK, CLIENT_HELLO_BAD };

struct client_hello {
    size_t name_len; /* 0 if it names no server */
    uint8_t name[255];
};

/* Reads from the start of a connection, over as many records as it takes. Refuses whatever a server
 * could find another name in: a second name, lengths that disagree, records of another type. */
enum client_hello_status client_hello_read(struct slice bytes, struct client_hello *out);
