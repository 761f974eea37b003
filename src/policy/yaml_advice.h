/* yaml_advice.h: what is wrong with text that is not YAML, and how to put it right. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <yaml.h>

/* Refuses tabs that indent, and characters that could hide a line from whoever reviews the file. */
int yaml_advice_screen(struct slice text, yaml_mark_t *at, struct err *e);
/* For a parser that has failed. Always returns -1. */
int yaml_advice_explain(const yaml_parser_t *parser, struct slice text, yaml_mark_t *at,
                        struct err *e);
/* For a value that starts with `sign`. Always returns -1. */
int yaml_advice_quote(char sign, struct err *e);
