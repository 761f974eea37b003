/* caller.h: the caller's tools and settings, without those that a box may have
 * written. Private to this folder. */
#pragma once

#include "json/json.h"

enum { CALLER_MAX_FILE = 1024 * 1024, CALLER_TOOL_SECONDS = 30 };

struct tool_call {
    const char *const *argv;
    const char *const *variables; /* NAME=VALUE, over the caller's; may be NULL */
    const char *install;          /* what to install if the tool is missing */
    const char *check;            /* a command that shows the user why it failed */
    bool may_fail;
};

/* Runs a tool in / and appends its output. Its stderr may quote a password, and is dropped. */
int caller_run(const struct tool_call *call, struct buf *output, struct err *e);
/* Likewise, for a tool that prints a JSON object. */
json_t *caller_ask(const struct tool_call *call, struct err *e);
/* Refuses a file of settings that a box may have written. NULL is fine. */
int caller_check_path(const char *path, struct err *e);
/* Checks the path, then appends the file unless it is missing or not the caller's to read. */
int caller_read(const char *path, struct buf *out, struct err *e);
/* The variable if it is set, or else `name` in the caller's home. For the caller to free. */
char *caller_path(const char *variable, const char *name);
