/* opening.h: which protocol a client's first bytes begin. The verdict depends on the bytes alone,
 * not on how they arrive. It errs towards the protocols that are checked: what a lax server might
 * take for TLS or HTTP counts as that, and is refused by the strict parser. No I/O. */
#pragma once

#include "base/buf.h"

enum { OPENING_MAX = 128 * 1024 }; /* bytes within which there is a verdict */

enum opening {
    OPENING_UNSURE,  /* may yet be anything */
    OPENING_PREFACE, /* HTTP, but of which version is not known yet */
    OPENING_HTTP1,
    OPENING_HTTP2,
    OPENING_TLS,
    OPENING_SSL2, /* a hello in the old format, which has no server name */
    OPENING_POSTGRES,
    OPENING_OTHER,
};

/* How far the first line has been read. Starts zeroed. */
struct opening_scan {
    size_t position;
    size_t word_start;
    enum { SCAN_BLANKS, SCAN_METHOD, SCAN_REST } part;
    bool has_usual_method, has_target, has_path;
};

/* `bytes` is all that has arrived so far. */
enum opening opening_recognise(struct opening_scan *scan, struct slice bytes);
