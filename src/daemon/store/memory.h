/* memory.h: agents' memories, as store.h keeps other things. An entry is the ENTRY of
 * core/memory/entries.h. Nothing here finds or counts one that has expired. */
#pragma once

#include "json/json.h"

/* A member that is NULL selects all. `workflow` and `session` are the writer's. */
struct memory_filter {
    const json_t *scope;
    const char *principal, *workflow, *project, *risk, *session;
    bool trusted_only;
};

void store_add_memory(const json_t *entry);
json_t *store_find_memory(const char *id);
void store_delete_memory(const char *id);
/* Returns how many there were. `principal` may be NULL. */
int64_t store_purge_memories(const char *session, const char *principal);
int64_t store_count_memories_in(const json_t *scope);
int64_t store_count_memories_of(const char *principal);
/* An array, newest first. With `words`, which hold no quote, only entries that have one of them,
 * and those that have more come first. */
json_t *store_select_memories(const struct memory_filter *filter, const json_t *words,
                              int64_t offset, int64_t limit);
/* Some of those that have expired. Returns whether there were any. */
bool store_forget_memories(void);
