/* reader.h: GUEST_OUTPUT, a stream that sends a command's output from given offsets. */
#pragma once

#include "guest/output.h"

int reader_open(struct output *o, struct stream *s, struct slice request, struct err *e);
