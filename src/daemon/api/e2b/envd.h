/* envd.h: the routes that E2B serves from inside a sandbox. Most are Connect RPCs in JSON: a unary
 * one is a plain POST, and a stream is frames of a flag, a length and a message, both ways. */
#pragma once

#include "daemon/api/e2b/sandbox.h"

#define RPC_UNARY(path, handle)                                                                    \
    {                                                                                              \
        "POST", path, handle, .body = BODY_JSON, .large_body = true, .for_keys = true,             \
                              .admit = envd_admit                                                  \
    }
#define RPC_STREAM(path, handle)                                                                   \
    {                                                                                              \
        "POST", path, handle, .body = BODY_STREAM, .for_keys = true, .admit = envd_admit           \
    }

/* admit.c. Each also notes in the job whom to act as. */
handler envd_admit, envd_admit_file, envd_admit_code, envd_admit_context;
/* A step that each handler starts with: 1 once the sandbox runs. */
int envd_await_sandbox(struct exchange *x, struct err *e);
/* Whether the sandbox has ended, or is paused. */
bool envd_is_gone(const struct err *e);
/* For that, it has the words that clients look for. */
json_t *envd_message(const struct err *e);

/* connect.c */
bool connect_is_rpc(const struct exchange *x);
void connect_refuse(struct exchange *x, const struct err *e);
/* A step: 1 with the request's next message in x->json, or with NULL there at its end. */
int connect_take(struct exchange *x, struct err *e);
/* A step for a stream that answers one message: 1 once that is in x->json and the sandbox runs. */
int connect_await_request(struct exchange *x, struct err *e);
/* The client's limit for the call, in milliseconds; 0 for none. */
int64_t connect_timeout(const struct exchange *x);
/* Takes the message. */
void connect_send(struct exchange *x, json_t *message);
/* For a stream that has begun and must wait. Sends the keepalive, which it takes, if that is due,
 * and ends the stream at the client's limit. Returns as a handler does. */
int connect_wait(struct exchange *x, json_t *keepalive);
/* Ends the stream, with a failure unless that is NULL. */
int connect_end(struct exchange *x, const struct err *failure);
int connect_end_late(struct exchange *x, const char *message);

/* entries.c */
/* Absolute, without `.`, `..` and needless slashes. A relative one starts at the user's home. */
char *envd_path(const struct job *job, const char *path);
/* The same for a member of the request. */
char *envd_read_path(const struct job *job, struct fields *f, const char *key);
/* For a file call. Takes `more`, which may be NULL. */
json_t *envd_file_query(const struct job *job, const char *path, json_t *more);
/* From an Entry with details. */
json_t *envd_describe_entry(const char *path, const json_t *entry);
/* The bytes of a Text, for the caller to free; empty if it is none. */
char *envd_text(const json_t *text);
/* What a file's metadata is kept under, among its attributes. */
#define ENVD_XATTR "e2b."

/* process_tags.c: a command's tag tells that it is E2B's, and how it was asked for. */
json_t *envd_tag(const json_t *config, const char *tag);
/* NULL unless it is one of E2B's, and runs. */
json_t *envd_describe_process(const struct process *p);
/* Puts the one that the request's `process` selects in x->process. */
int envd_select_process(struct exchange *x, struct fields *request);
/* A Terminal, from the request's `pty`; NULL if it has none. */
json_t *envd_read_terminal(struct fields *request);
