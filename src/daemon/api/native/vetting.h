/* vetting.h: the `box.*` rules on commands, code and file calls. Every front comes through the
 * native routes, so each of those calls one of these first.
 *
 * They are steps: 1 once the call may go ahead, and 0 while a person is asked. */
#pragma once

#include "daemon/api/exchange.h"

handler api_vet_command, api_vet_code;
int api_vet_file(struct exchange *x, enum guest_op op, struct err *e);
