/* no_gain.h: a rule also restricts. It may shut out wider rules or a secret's implied one, and its
 * cap binds other rules' traffic. Taking it away must not give a box what it did not have. */
#pragma once

#include "json/json.h"

/* Refuses `after` if that uncovers a rule. Otherwise it sets its `kept_caps`: the capped entries
 * that have gone or changed, for as long as they share a host and port with one of its rules. */
int no_gain_ensure(const json_t *before, json_t *after, struct err *e);
