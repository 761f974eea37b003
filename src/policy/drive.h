/* drive.h: paths on the drive, and who may read or write them.
 *
 * Rules are {read: [PATTERN], write: [PATTERN], max_write}, as a profile's `drive` or a revision's.
 * In a pattern `*` is any text within a name, and `**` any text. NULL rules allow nothing. */
#pragma once

#include "policy/shape.h"

enum { DRIVE_MAX_PATH = 1000, DRIVE_MAX_PATTERNS = 64 };
#define DRIVE_DEFAULT_MAX_WRITE (UINT64_C(1) << 30)

enum drive_access { DRIVE_READ, DRIVE_WRITE };

extern const struct shape DRIVE_SHAPE;

const char *drive_access_name(enum drive_access access);
/* A path has one spelling: UTF-8, relative, and with no empty name, "." or "..". */
int drive_check_path(struct slice path, struct err *e);
bool drive_allows(const json_t *rules, enum drive_access access, const char *path);

/* A profile's rules for a revision; NULL if they allow nothing. */
json_t *drive_rules_read(const json_t *given);
/* Refuses a revision's rules that pass those of the ceiling, and lowers a default to them. */
int drive_apply_ceiling(const json_t *ceiling, json_t *revision, struct err *e);
/* Whether the manifest, which may be NULL, gives this principal the right. */
bool drive_principal_may(const json_t *manifest, const char *principal, enum drive_access access,
                         const char *path);
/* What a box with this revision's rules, and its forks, may write in all. */
uint64_t drive_max_write(const json_t *rules, const json_t *manifest, const char *principal);
