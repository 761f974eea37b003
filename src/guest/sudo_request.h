/* sudo_request.h: sudo's command line and environment as the message that sudo.h describes. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

int sudo_request_build(char **argv, struct buf *message, struct err *e);
