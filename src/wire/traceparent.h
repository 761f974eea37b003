/* traceparent.h: the header of W3C Trace Context. */
#pragma once

#include "base/buf.h"

/* 00-TRACE-PARENT-FLAGS, with 32, 16 and 2 digits of lower-case hex; or empty. */
struct traceparent {
    char text[56];
};

/* Empty unless the value is valid. A later version is read as version 00, as the standard asks. */
struct traceparent traceparent_read(struct slice value);
