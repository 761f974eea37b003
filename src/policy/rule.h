/* rule.h: a network rule, from any of its spellings to one value. That is {preset: NAME} or
 * {host, ports, methods?, paths?, private?, to?, identity?, max_upload?, max_download?}, with
 * sorted ports, sizes in bytes, and no member that is false. A rule with `to` has no `private`. */
#pragma once

#include "policy/hosts.h"
#include "policy/shape.h"

enum { RULE_MAX_PATHS = 64 };

extern const struct shape RULE_SHAPE, RULE_PATHS_SHAPE, RULE_ASK_SHAPE, RULE_SIZE_SHAPE;
extern const char *const RULE_CAPS[2];

/* From text as --allow takes it, or from a mapping. */
json_t *rule_read(const json_t *given, struct err *e);
/* Also takes a private address with no `private`: enough to name a rule, but not to grant one. */
json_t *rule_read_loosely(const json_t *given, struct err *e);
/* Port 0 stands for the usual two. */
json_t *rule_for(const struct hosts *hosts, uint16_t port);
void rule_add_port(json_t *ports, uint16_t port);
/* The one spelling of each pattern in a list that has RULE_PATHS_SHAPE. */
json_t *rule_paths(const json_t *given);
