/* projects.h: a row for each box that has a project, from its start until its changes are gone. */
#pragma once

#include "json/json.h"

void store_put_project(const char *box_id, const json_t *record);
void store_delete_project(const char *box_id);
/* By the box's id or else the newest of that name; NULL if there is none. */
json_t *store_find_project(const char *id_or_name);
/* The first after *position, which it moves on; NULL at the end. Start at 0. */
json_t *store_next_project(int64_t *position);
/* Whether a row or a snapshot names this baseline. */
bool store_needs_baseline(const char *id);
