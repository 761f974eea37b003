/* records.h: which pod each box has, as a file for each box in our directory. A record is written
 * before its pod hears of the box. Like the daemon's own state it outlasts any crash of a process
 * at once, and a power cut a moment later. */
#pragma once

#include "json/json.h"

/* Calls back for each box: its record is NULL if that is damaged. */
int records_load(void (*found)(const char *box, json_t *record), struct err *e);
/* Replaces the box's record in one step. */
int records_write(const char *box, const json_t *record, struct err *e);
int records_remove(const char *box, struct err *e);
