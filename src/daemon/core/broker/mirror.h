/* mirror.h: the arguments that a tool's schema marks with `x-mcp-header`, which Streamable HTTP
 * repeats in headers since MCP 2026-07-28. */
#pragma once

#include "json/json.h"

/* Fails if a mark breaks the protocol's rules, and then the tool must not be offered. */
int mirror_check(const json_t *schema, struct err *e);
/* Appends a line for each marked argument that has a value. The schema has been checked. */
int mirror_put(struct buf *head, const json_t *schema, const json_t *arguments, struct err *e);
