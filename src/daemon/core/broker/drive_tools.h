/* drive_tools.h: the drive as tools, for a box that has `drive` rules. */
#pragma once

#include "daemon/core/box.h"

/* A new array of MCP's definitions, perhaps empty. */
json_t *drive_tools(const struct box *box);

struct drive_use;

/* It borrows all of these. The arguments fit the tool's schema. */
struct drive_use *drive_use_begin(struct box *box, const char *tool, const json_t *arguments,
                                  struct task *owner);
/* 0 until its owner is woken; then 1 with an object that is the caller's, or -1. */
int drive_use_step(struct drive_use *use, json_t **out, struct err *e);
/* Accepts NULL. */
void drive_use_free(struct drive_use *use);
