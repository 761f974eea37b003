#include "base/err.h"

#include "base/mem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define KINDS(X)                                                                                   \
    X(USAGE, "usage", 400, "See `hutch --help`.")                                                  \
    X(INVALID, "invalid_request", 400, "Correct the value and try again.")                         \
    X(BAD_HTTP, "bad_http", 400, "Send strict HTTP/1.1: CRLF line ends and one way of framing.")   \
    X(FORBIDDEN, "forbidden", 403, "Run hutch as the user who owns this HUTCH_HOME.")              \
    X(NO_ROUTE, "no_such_route", 404, "See docs/openapi.yaml for the routes.")                     \
    X(METHOD, "method_not_allowed", 405, "See docs/openapi.yaml for this route's methods.")        \
    X(TOO_LARGE, "too_large", 413, "Send less at once; put large data in a file or on stdin.")     \
    X(HEAD_TOO_LARGE, "head_too_large", 431, "Send a shorter target and fewer headers.")           \
    X(SLOW_REQUEST, "request_timeout", 408, "Send the whole request without pausing.")             \
    X(VERSION, "version_mismatch", 409, "Run `hutch daemon stop`; boxes keep running.")            \
    X(NO_BOX, "no_such_box", 404, "List the boxes with `hutch ls --all`.")                         \
    X(NO_PROCESS, "no_such_process", 404, "List the box's processes with `hutch ps ID`.")          \
    X(BOX_ENDED, "box_ended", 410, "Make a new box; `hutch renew` keeps one alive for longer.")    \
    X(CONFLICT, "conflict", 409, "Look at the current state with `hutch inspect ID`.")             \
    X(STOPPED, "stopped", 409, "See `hutch stops`; `hutch unstop` lifts one.")                     \
    X(OFFSET_EXPIRED, "offset_expired", 416, "Leave the offset out to get what is still kept.")    \
    X(NOT_FOUND, "not_found", 404, "Check the path.")                                              \
    X(DENIED, "permission_denied", 403, "Use a path that this user may access.")                   \
    X(EXISTS, "already_exists", 409, "Remove what is there, or use another path.")                 \
    X(NOT_FILE, "wrong_file_type", 400, "Check whether the path is a file or a directory.")        \
    X(ESCAPE, "path_escapes", 400, "Use a path that stays inside the destination.")                \
    X(BAD_ARCHIVE, "bad_archive", 400, "Send a complete, uncompressed tar archive.")               \
    X(DISK_FULL, "disk_full", 507, "Remove some files, or make the box with a larger --disk.")     \
    X(LIMIT, "limit_reached", 429, "End some running work, or raise the limit.")                   \
    X(BUDGET, "budget_exhausted", 402, "Ask the operator to raise it with `hutch budget`.")        \
    X(UNSUPPORTED, "unsupported", 422, "Run `hutch doctor` to see what this host can do.")         \
    X(NEEDS_UPLOAD, "needs_upload", 422, "Upload it, as `hutch run --in` does.")                   \
    X(NO_SECRET, "no_such_secret", 404, "List the stored secrets with `hutch secret ls`.")         \
    X(SECRET, "secret_unavailable", 422, "Check where the secret comes from, then try again.")     \
    X(VAULT, "vault_locked", 500, "Put the right file back, or use another HUTCH_HOME.")           \
    X(GATE, "gate_unavailable", 503, "Read daemon.log in HUTCH_HOME, then try again.")             \
    X(NO_IMAGE, "no_such_image", 404, "List the images with `hutch image ls`.")                    \
    X(BAD_IMAGE, "bad_image", 422, "Use another image, or have its publisher repair this one.")    \
    X(BAD_DISK, "bad_disk", 422, "Use an earlier snapshot, or save files with `hutch cp`.")        \
    X(REGISTRY, "registry_failed", 502, "Check the name and the network, then pull again.")        \
    X(UNAUTHORIZED, "registry_refused", 403, "Log in with `docker login` or `skopeo login`.")      \
    X(NO_SNAPSHOT, "no_such_snapshot", 404, "List the snapshots with `hutch snapshots ls`.")       \
    X(NO_PROJECT, "no_project", 404, "Make the box with --project DIR.")                           \
    X(DRIVE_DENIED, "drive_denied", 403,                                                           \
      "Ask the operator for that under `drive` in the profile.")                                   \
    X(IN_USE, "in_use", 409, "Remove what uses it first.")                                         \
    X(NO_KERNEL, "no_kernel", 422, "Run `hutch kernel prepare`.")                                  \
    X(BAD_KEY, "bad_key", 401, "Ask the operator for a key, from `hutch key create`.")             \
    X(BAD_TOKEN, "bad_token", 401, "Ask for the URL or the token again.")                          \
    X(NO_KEY, "no_such_key", 404, "List the keys with `hutch key ls`.")                            \
    X(FOREIGN, "foreign_site", 403, "Use the address that the daemon was given, and no web page.") \
    X(RATE, "rate_limited", 429, "Wait a second, and try again.")                                  \
    X(FULL, "host_full", 503, "Try again in 5 seconds, or remove some boxes.")                     \
    X(PORT_CLOSED, "port_closed", 502, "Start a server on the box's 127.0.0.1 or ::1 first.")      \
    X(NO_CONTEXT, "no_such_context", 404, "Make a context first, or leave it out.")                \
    X(NO_BROWSER, "no_browser", 404, "Any action, such as `goto`, starts one.")                    \
    X(NO_DESKTOP, "no_desktop", 404, "Any action, such as `screenshot`, starts one.")              \
    X(TAKEN_OVER, "taken_over", 409, "Wait until they hand it back; screenshots still work.")      \
    X(CRASHED, "crashed", 502, "Try again: the next call starts it afresh.")                       \
    X(SERVER, "server_failed", 502, "Try again, or tell whoever runs that tool server.")           \
    X(CLUSTER, "cluster_failed", 502, "Try again, or tell whoever runs the cluster.")              \
    X(IO, "io_error", 500, "Check the file system, then try again.")                               \
    X(GUEST, "guest_failed", 502, "Make a new box; `hutch events ID` shows what happened.")        \
    X(INTERNAL, "internal", 500, "Run `hutch doctor`, and read daemon.log in HUTCH_HOME.")

#define DEFINE_KIND(name, code, status, remedy)                                                    \
    const struct err_kind ERR_##name = {code, status, remedy};
KINDS(DEFINE_KIND)

const struct err_kind *err_kind_named(const char *code)
{
#define LIST_KIND(name, code, status, remedy) &ERR_##name,
    static const struct err_kind *const kinds[] = {KINDS(LIST_KIND)};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (strcmp(kinds[i]->code, code) == 0)
            return kinds[i];
    return &ERR_INTERNAL;
}

__attribute__((format(printf, 4, 0))) static void
record(struct err *e, const struct err_kind *kind, bool add_errno, const char *fmt, va_list args)
{
    /* Built aside, because the arguments may point into e. */
    struct err made = {.kind = kind, .errnum = errno};
    vsnprintf(made.cause, sizeof made.cause, fmt, args);
    if (add_errno) {
        const char *text = strerror(made.errnum);
        size_t at = min_u64(strlen(made.cause), sizeof made.cause - strlen(text) - 3);
        snprintf(made.cause + at, sizeof made.cause - at, ": %s", text);
    }
    snprintf(made.remedy, sizeof made.remedy, "%s", kind->remedy);
    *e = made;
    errno = made.errnum;
}

static const struct err_kind *kind_of_errno(int errnum)
{
    switch (errnum) {
    case ENOENT:
        return &ERR_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return &ERR_DENIED;
    case EEXIST:
    case ENOTEMPTY:
        return &ERR_EXISTS;
    case EISDIR:
    case ENOTDIR:
    case ENXIO:
        return &ERR_NOT_FILE;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return &ERR_DISK_FULL;
    case EINVAL:
    case ELOOP:
    case ENAMETOOLONG:
    case EXDEV:
    case EBUSY:
        return &ERR_INVALID;
    default:
        return &ERR_IO;
    }
}

int err_set(struct err *e, const struct err_kind *kind, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    record(e, kind, false, fmt, args);
    va_end(args);
    return -1;
}

int err_file(struct err *e, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    record(e, kind_of_errno(errno), true, fmt, args);
    va_end(args);
    return -1;
}

int err_sys(struct err *e, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    record(e, &ERR_INTERNAL, true, fmt, args);
    va_end(args);
    if (e->errnum == ENOSPC || e->errnum == EDQUOT)
        err_remedy(e, "Free some space on the disk that holds HUTCH_HOME.");
    return -1;
}

int err_remedy(struct err *e, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    vsnprintf(e->remedy, sizeof e->remedy, fmt, args);
    va_end(args);
    return -1;
}
