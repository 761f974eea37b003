/* proxy.h: a company's HTTP proxy, as http_proxy, https_proxy and no_proxy describe it. No I/O. */
#pragma once

#include "wire/host.h"
#include "json/json.h"

enum { PROXY_MAX_CREDENTIALS = 1024, PROXY_MAX_ANSWER = 16 * 1024 };

struct proxy {
    struct host_name host;
    uint16_t port;
    char authorization[2 * PROXY_MAX_CREDENTIALS]; /* for Proxy-Authorization; may be empty */
};

/* 1 with the proxy for this destination; 0 if it has none; -1 if the setting is unusable, with a
 * fixed text that quotes nothing of it. */
int proxy_choose(const json_t *upstream, bool plain_http, const struct host_name *host,
                 uint16_t port, struct proxy *out, const char **why);
/* Appends the CONNECT request. */
void proxy_ask_for_tunnel(struct buf *out, const struct proxy *proxy, const struct host_name *host,
                          uint16_t port);
/* The status of an answer whose head ends with its last byte; 0 before that; -1 if not HTTP. */
int proxy_answer_status(struct slice answer);
