/* challenge.h: a registry's WWW-Authenticate header, without I/O. The bytes are hostile. */
#pragma once

#include "base/buf.h"

enum { CHALLENGE_VALUE_SIZE = 2048 };

struct challenge {
    enum { CHALLENGE_NONE, CHALLENGE_BASIC, CHALLENGE_BEARER } scheme;
    /* Of a bearer. Each may be empty, and has no control character. */
    char realm[CHALLENGE_VALUE_SIZE], service[CHALLENGE_VALUE_SIZE], scope[CHALLENGE_VALUE_SIZE];
};

/* The best of those that are offered before the first fault: Bearer, or else Basic. */
void challenge_parse(struct slice header, struct challenge *out);
