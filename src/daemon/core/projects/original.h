/* original.h: one file of a project, as it was when its baseline was taken. The CLI keeps the
 * contents where the daemon may have no right to look, so the launcher opens them. */
#pragma once

#include "daemon/tier/launcher.h"
#include "json/json.h"

enum { ORIGINAL_MAX_CONTENT = 1024 * 1024 };

struct original;

struct original *original_open(const char *baseline, const char *path, struct err *e);
/* A step: 0 until it wakes owner, then 1 with *out, the API's Original; or -1. */
int original_read(struct original *o, struct task *owner, json_t **out, struct err *e);
void original_free(void *original);
