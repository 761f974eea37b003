/* broker.h: the tool servers of a box's policy, and the calls to them. */
#pragma once

#include "daemon/core/box.h"

/* Whose the servers' boxes are. No key can have this name, so none can reach into one. */
#define BROKER_PRINCIPAL "(broker)"
#define BROKER_CLIENT_LABEL "hutch.serves"

void broker_start(void);
/* The id of the box whose tool server has these settings; NULL for any other box's. */
const char *broker_client_of(const json_t *settings);
/* For a new box's request, once it has its grants: fails unless each server's secrets have values,
 * and the rules allow its main command. */
int broker_check_request(const json_t *body, const json_t *manifest, const struct grants *grants,
                         struct err *e);

/* All the tools that a box has now. Its servers are started for that. */
struct catalogue;
struct catalogue *catalogue_open(struct box *box, struct task *owner);
/* NULL until its owner is woken; then a new {tools, servers}. The first are MCP's definitions, and
 * the second [{name, state, message}]. */
json_t *catalogue_step(struct catalogue *c);
void catalogue_free(struct catalogue *c);

/* One call of a tool, from its checks to its event. */
struct tool_call;
/* `arguments` may be NULL. */
struct tool_call *tool_call_begin(struct box *box, const char *tool, const json_t *arguments,
                                  struct task *owner);
/* NULL until its owner is woken; then a new result of tools/call, which tells of a refusal too. */
json_t *tool_call_step(struct tool_call *call);
/* It is cancelled if it is not over. */
void tool_call_free(struct tool_call *call);

/* What the rules see of a Command, and of a file call. These return new objects. */
json_t *own_call_describe_command(const json_t *command);
json_t *own_call_describe_file(const char *operation, const char *path, const char *to,
                               const char *user);

/* The API's ToolPin for the first after *after, or NULL. */
json_t *pins_next(int64_t *after);
/* `digest` may be its beginning, or NULL if only one is held. Returns the ToolPin. */
json_t *pins_accept(const char *server, const char *digest, struct err *e);
