/* vetting.h: the `box.*` rules on commands, code and file calls. Every front comes through the
 * native routes, so each of those calls one of these first.
 *
 * They are steps: 1 once the call may go ahead, and 0 while a person is asked. */
#pragma once

#include "daemon/api/exchange.h"

handler api_vet_command, api_vet_code;
/* For a tool that drives a program in the box, which a stop of commands stops too. Takes arguments,
 * which may hide what is typed; an approval for the session is bound to the whole request. */
int api_vet_action(struct exchange *x, const char *tool, json_t *arguments, struct err *e);
int api_check_action_stops(const struct box *box, const char *tool, struct err *e);
/* No step, and no event: fails if a key would see what that action could not show it unasked. */
int api_vet_look(struct exchange *x, const char *tool, const char *action, struct err *e);
int api_vet_file(struct exchange *x, enum guest_op op, struct err *e);
