/* command.h: a command as the API describes it, checked and ready for the guest. */
#pragma once

#include "wire/traceparent.h"
#include "json/json.h"

enum { COMMAND_MAX_TAG = 8192, COMMAND_SUMMARY_CUT = 4096 };
/* After the cut, each byte that is not UTF-8 becomes three. */
enum { COMMAND_MAX_SUMMARY = 3 * COMMAND_SUMMARY_CUT };

struct command {
    struct buf fields;  /* of GUEST_START, all but the process's number */
    json_t *summary;    /* for people and events: no environment, which may hold a secret */
    json_t *request;    /* all of it, to be sealed for a replay; NULL if it cannot be run again */
    json_t *user, *tag; /* each may be NULL */
    int64_t timeout;    /* 0 for none */
    bool tty, stdin_open;
    bool has_input; /* the whole of stdin was given, in `input` */
    struct buf input;
    struct traceparent trace; /* for whoever has the request's head to set */
};

/* `prefix` names the object in errors. The caller frees *out even on failure. */
int command_parse(const json_t *request, const char *prefix, struct command *out, struct err *e);
void command_free(struct command *command);
/* Appends a Terminal object's size to a guest message. */
int command_put_terminal(const json_t *size, const char *prefix, struct buf *message,
                         struct err *e);
