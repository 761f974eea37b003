/* images.h: the stored images, their names and the build cache. As in store.h, each json_t that is
 * returned belongs to the caller, and NULL means that there is none. */
#pragma once

#include "json/json.h"

void store_put_image(const char *id, const json_t *record);
/* With its names, and the build steps that led to it. */
void store_delete_image(const char *id);
/* The image whose id begins with prefix. *ambiguous says that there are several. */
json_t *store_find_image(const char *prefix, bool *ambiguous);
/* The first after *after, which is then moved to it. */
json_t *store_next_image(int64_t *after);

void store_put_image_name(const char *name, const char *id);
void store_delete_image_name(const char *name);
json_t *store_find_image_by_name(const char *name);
/* A sorted array. */
json_t *store_image_names(const char *id);
bool store_has_snapshot_named(const char *name);

void store_put_build_step(const char *key, const char *id);
json_t *store_find_image_by_step(const char *key);
void store_forget_build_steps(void);
