/* rules.h: which tools a box may call, and with what.
 *
 * A revision's `tools` is a list of layers: its profile's rules, and those of each ceiling. A call
 * must pass them all, so the rights are exactly their intersection. */
#pragma once

#include "json/json.h"

#define TOOL_EXEC "box.exec"
#define TOOL_CODE "box.code"
#define TOOL_BROWSER "box.browser"
#define TOOL_DESKTOP "box.desktop"
#define TOOL_READ_FILE "box.read"
#define TOOL_WRITE_FILE "box.write"

enum { TOOL_MAX_NAME = 128, SERVER_MAX_NAME = 63 };

enum tool_action { TOOL_ALLOW, TOOL_ASK, TOOL_DENY }; /* the later, the stricter */
extern const char *const TOOL_ACTIONS[];

/* Whether this name before the dot is hutch's own. Such tools are allowed where no rule matches. */
bool tools_are_built_in(struct slice server);
/* Whether any layer has a rule for it. */
bool tools_have_rule(const json_t *revision, const char *tool);
/* By its name alone. */
enum tool_action tools_action(const json_t *revision, const char *tool);
/* Fails if it is denied, or these arguments are. */
int tools_check_call(const json_t *revision, const char *tool, const json_t *arguments,
                     struct err *e);
/* A new array with this member of each rule that applies. */
json_t *tools_gather(const json_t *revision, const char *tool, const char *key);
