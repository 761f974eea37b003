/* err.h: errors as values. The code that knows the cause writes it down, callers pass it up, and
 * only the edge (CLI, HTTP reply, log) prints it. A cause may quote text from a box, so the edge
 * escapes it. */
#pragma once

#include <stdbool.h>

struct err_kind {
    const char *code; /* stable: it is part of the API */
    int http_status;
    const char *remedy;
};

struct err {
    const struct err_kind *kind;
    int errnum;
    char cause[512];
    char remedy[384]; /* the kind's, unless err_remedy() gave a better one */
};

extern const struct err_kind ERR_USAGE, ERR_INVALID, ERR_BAD_HTTP, ERR_FORBIDDEN, ERR_NO_ROUTE,
    ERR_METHOD, ERR_TOO_LARGE, ERR_HEAD_TOO_LARGE, ERR_SLOW_REQUEST, ERR_VERSION, ERR_NO_BOX,
    ERR_STOPPED, ERR_NO_PROCESS, ERR_BOX_ENDED, ERR_CONFLICT, ERR_OFFSET_EXPIRED, ERR_NOT_FOUND,
    ERR_DENIED, ERR_EXISTS, ERR_NOT_FILE, ERR_ESCAPE, ERR_BAD_ARCHIVE, ERR_DISK_FULL, ERR_LIMIT,
    ERR_UNSUPPORTED, ERR_NO_SECRET, ERR_SECRET, ERR_VAULT, ERR_GATE, ERR_NO_IMAGE, ERR_BAD_IMAGE,
    ERR_BAD_DISK, ERR_REGISTRY, ERR_UNAUTHORIZED, ERR_NO_SNAPSHOT, ERR_NO_PROJECT, ERR_DRIVE_DENIED,
    ERR_IN_USE, ERR_NO_KERNEL, ERR_BAD_KEY, ERR_BAD_TOKEN, ERR_NO_KEY, ERR_FOREIGN, ERR_RATE,
    ERR_PORT_CLOSED, ERR_NO_CONTEXT, ERR_SERVER, ERR_IO, ERR_GUEST, ERR_INTERNAL;

/* Of a program that stays in a box, such as its browser. */
extern const struct err_kind ERR_CRASHED, ERR_NO_BROWSER, ERR_NO_DESKTOP, ERR_TAKEN_OVER;

/* The client is to upload what it offered to mount. */
extern const struct err_kind ERR_NEEDS_UPLOAD;

/* A cap of a budget has been reached. Trying again does not help. */
extern const struct err_kind ERR_BUDGET;
/* There is no room for another box now. Trying again later may help. */
extern const struct err_kind ERR_FULL;
/* Kubernetes has refused or ended a pod, or cannot be reached. */
extern const struct err_kind ERR_CLUSTER;

/* Records kind, errno and the formatted cause (%m works). Always returns -1. */
int err_set(struct err *e, const struct err_kind *kind, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
/* Like err_set for a failed file call: picks the kind from errno and appends its text. */
int err_file(struct err *e, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* Like err_file for a call that only hutch or the host can be blamed for. */
int err_sys(struct err *e, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* Replaces the remedy of an error that is already set. Always returns -1. */
int err_remedy(struct err *e, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* The kind with this code, or ERR_INTERNAL. */
const struct err_kind *err_kind_named(const char *code);
