/* stops.h: scopes in which nothing may run.
 *
 * STOP is {id, kind, name, principal, freeze, reason, by: {principal, key}, created_at}. `kind` is
 * "box" (whose id is the name), "session", "workflow" or "tool". `principal` is null for all, and
 * `by.key` for the owner. What a stop means for each box is stored in the same commit as it is. */
#pragma once

#include "daemon/core/box.h"

enum { STOPS_MAX_FOR_A_PRINCIPAL = 256, STOPS_MAX_FOR_THE_OWNER = 4096 };

/* Rung when a stop has been made or lifted. */
extern struct bell stops_changed;

void stops_start(void);
/* Fails if this box may not call this tool, which is named as SERVER.TOOL, because of a stop. */
int stop_check_tool(const struct box *box, const char *tool, struct err *e);
/* Fails if a box with these settings would be within a stop, or is a fork of one that is. */
int stop_check_new_box(const json_t *settings, struct err *e);
/* Fails for a key if the owner's stop keeps this box, which may be evidence. */
int stop_check_change(const struct caller *caller, const struct box *box, struct err *e);

/* In request.c: the STOP that a request asks for. */
json_t *stop_read_request(const struct caller *caller, const json_t *body, struct err *e);
/* Puts it in force, in place of one that its maker has for the same scope. */
int stop_make(json_t *stop, struct err *e);
/* Returns the STOP that is no longer in force. */
json_t *stop_lift(const struct caller *caller, const char *id, struct err *e);
/* Borrowed: an array of them, oldest first. */
const json_t *stops_in_force(void);

bool stop_covers_box(const json_t *stop, const struct box *box);
bool stop_is_owners(const json_t *stop);
bool stop_is_for(const json_t *stop, const char *principal);
/* Such as "workflow 'nightly' was stopped by root (REASON)". The caller frees it. */
char *stop_explain(const json_t *stop);
/* The API's Stop. */
json_t *stop_describe(const json_t *stop);
