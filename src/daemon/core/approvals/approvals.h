/* approvals.h: requests of a box that wait for a person. */
#pragma once

#include "daemon/core/box.h"

struct approval;

void approvals_start(void);
/* `kind` is "tool", "command" or "file". Takes `arguments`, which the approver
 * sees exactly. An approval for the session also needs the same `unshown`, which may be NULL. */
struct approval *approval_ask(struct box *box, const char *kind, const char *subject,
                              json_t *arguments, json_t *unshown, struct task *owner,
                              struct err *e);
/* 0 until its owner is woken; then 1 if it was approved, or -1. */
int approval_outcome(struct approval *approval, struct err *e);
/* Withdraws it if it still waits, and clears the pointer. Accepts NULL. */
void approval_release(struct approval **approval);

/* The MCP definitions of the tools with which this box can ask for a host or for more budget. */
json_t *approval_tools(const struct box *box);
/* A call of one of those. Once its outcome is 1, what it asked for has been granted. */
struct approval *approval_call_tool(struct box *box, const char *tool, const json_t *arguments,
                                    struct task *owner, struct err *e);
/* A message of the gate's whose op starts with "ask.". */
void approvals_hear_gate(const json_t *message);
