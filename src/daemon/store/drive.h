/* drive.h: the drive's versions. A record is the API's DriveFile, and `content` names the file that
 * holds its bytes; a version that removes a path has none. What is returned is the caller's. */
#pragma once

#include "json/json.h"

void store_add_drive_version(const json_t *record, const char *content);
/* Version 0 is the latest. Also sets *content, unless that is NULL. */
json_t *store_find_drive_version(const char *path, int64_t version, char **content);
/* The latest version of the first path that sorts at or after `from`, and after `after`. */
json_t *store_next_drive_path(const char *from, const char *after);
json_t *store_next_drive_version(const char *path, int64_t after);
/* Returns the names of their contents. */
json_t *store_delete_drive_path(const char *path);
bool store_has_drive_content(const char *content);

/* The bytes that a box and its forks have been charged. */
uint64_t store_get_drive_use(const char *family);
void store_add_drive_use(const char *family, uint64_t bytes);
