/* headers.h: the values of a registry's headers, without I/O. The bytes are hostile. */
#pragma once

#include "json/json.h"

enum { CHALLENGE_VALUE_SIZE = 2048, MOST_WARNINGS = 8, LONGEST_WARNING = 4096 };

struct challenge {
    enum { CHALLENGE_NONE, CHALLENGE_BASIC, CHALLENGE_BEARER } scheme;
    /* Of a bearer. Each may be empty, and has no control character. */
    char realm[CHALLENGE_VALUE_SIZE], service[CHALLENGE_VALUE_SIZE], scope[CHALLENGE_VALUE_SIZE];
};

/* Of WWW-Authenticate: the best that is offered before the first fault: Bearer, or else Basic. */
void challenge_parse(struct slice header, struct challenge *out);
/* Of Warning: adds to the array each text that is new to it, up to the first fault. */
void warnings_parse(struct slice header, json_t *warnings);
