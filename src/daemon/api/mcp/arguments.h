/* arguments.h: a tool's arguments, as rows from which both its schema and its checks are made. */
#pragma once

#include "json/json.h"

struct argument {
    const char *name;
    enum {
        ARG_TEXT,   /* any string */
        ARG_WORD,   /* 1 to `most` bytes without NUL; if it is optional, an empty one is left out */
        ARG_NUMBER, /* whole, from 1 to `most` */
        ARG_FLAG,
        ARG_PIXELS, /* an array of `most` whole numbers, which the route checks */
    } kind;
    const char *description;
    bool is_required;
    int64_t most;
    int64_t usual;              /* a number's default; if that is 0, it has none */
    const char *const *choices; /* of a word, ended by NULL; or NULL */
};

/* Each list ends with a row of zeros. */
json_t *arguments_schema(const struct argument *rows);
/* A new object with those that were given, and the defaults. Any other key is refused. */
json_t *arguments_read(const struct argument *rows, const json_t *given, struct err *e);
