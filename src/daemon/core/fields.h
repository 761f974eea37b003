/* fields.h: reading a request's JSON strictly. A member that is absent or null leaves *out as it
 * was; one of the wrong kind is an error that names it. The first error sticks, so a run of reads
 * is checked once, by fields_finish(). */
#pragma once

#include "json/json.h"

struct fields {
    const json_t *object;
    const char *prefix; /* such as "limits." */
    struct err *e;
    bool failed;
};

/* `known` lists the keys that object may have, with spaces between. A NULL object has no members.
 */
struct fields fields_of(const json_t *object, const char *prefix, const char *known, struct err *e);
int fields_finish(const struct fields *f);
/* Records that the member must be as `expectation` says. */
void fields_refuse(struct fields *f, const char *key, const char *expectation);

const json_t *fields_get(const struct fields *f, const char *key);
const json_t *fields_object(struct fields *f, const char *key);
const json_t *fields_array(struct fields *f, const char *key, size_t most);
void fields_bool(struct fields *f, const char *key, bool *out);
void fields_uint(struct fields *f, const char *key, uint64_t least, uint64_t most, uint64_t *out);
/* Not empty and without NUL; *out borrows from the object. */
void fields_string(struct fields *f, const char *key, size_t longest, const char **out);
/* Letters, digits, '_', '.' and '-', so that it is safe in a path, a host name or a command. */
void fields_name(struct fields *f, const char *key, const char **out);
void fields_size(struct fields *f, const char *key, uint64_t *out);
void fields_duration(struct fields *f, const char *key, int64_t *ms);
/* Appends the bytes of a Text value, which `key` names in an error. */
void fields_bytes(struct fields *f, const char *key, const json_t *value, struct buf *out);
/* Appends a Text value, which may hold no NUL, to a guest message. */
void fields_put_text(struct fields *f, const char *key, const json_t *value, struct buf *message,
                     uint8_t tag);
/* Appends each variable of the member "env" to a guest message. */
void fields_put_env(struct fields *f, struct buf *message);
