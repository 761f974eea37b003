/* shape.h: tables that say what a JSON value may be. One table both checks a value and yields the
 * JSON Schema, so the two cannot drift. */
#pragma once

#include "policy/yaml_tree.h"

enum shape_kind {
    SHAPE_ANY,
    SHAPE_BOOL,
    SHAPE_INTEGER,
    SHAPE_NUMBER,
    SHAPE_SIZE,     /* bytes, or text such as 2G */
    SHAPE_DURATION, /* seconds, or text such as 10m; `max` is in seconds */
    SHAPE_TEXT,
    SHAPE_WORD,
    SHAPE_LIST,
    SHAPE_MAP,    /* with keys of the writer's choosing */
    SHAPE_RECORD, /* with known keys */
    SHAPE_EITHER, /* a record if it is a mapping, otherwise `item` */
};

struct field {
    const char *key;
    const struct shape *shape;
    const char *help;
    bool required;
};

/* A list, map or record that may be empty may also be null, which is how YAML reads `key:`. */
struct shape {
    enum shape_kind kind;
    const char *what;           /* ends "... must be"; the kind has a default */
    const char *definition;     /* its name in the schema, if it is used often */
    double min, max;            /* of a number, a length or a count */
    const char *first, *rest;   /* character classes, as between [ and ], or NULL for any */
    const char *const *words;   /* ends with NULL */
    const struct shape *item;   /* of a list, a map, or an either */
    const struct shape *key;    /* of a map */
    const struct shape *record; /* of an either; of a record, one whose fields it also has */
    const struct field *fields; /* ends with an empty one */
    /* What a schema cannot say. It is called last, and not for null. */
    int (*check)(const json_t *value, struct err *e);
};

extern const struct shape SWITCH_SHAPE;

/* `label` names the value in an error, and *at is then the part at fault. */
int shape_check(const struct shape *shape, const json_t *value, const char *label, struct spot *at,
                struct err *e);
bool shape_may_be_null(const struct shape *shape);
/* Of a value that has passed. */
uint64_t shape_bytes(const json_t *size);
int64_t shape_ms(const json_t *duration);
json_t *shape_schema(const struct shape *shape);
