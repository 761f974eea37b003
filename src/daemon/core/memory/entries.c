#include "daemon/core/memory/entries.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "daemon/core/events.h"
#include "policy/box_settings.h"
#include "policy/memory/memory.h"

#include <ctype.h>
#include <string.h>

enum { ID_SIZE = 17 };

json_t *memory_scope_of(const struct memory_place *place)
{
    int width = level_of(MEMORY_SCOPES, place->kind);
    return json_pack("{s:s,s:s,s:s?,s:s?,s:s?,s:s?,s:s?}", "kind", place->kind, "principal",
                     place->principal, "on_behalf_of", place->on_behalf_of, "session",
                     width <= MEMORY_SESSION ? place->session : NULL, "workflow",
                     width <= MEMORY_WORKFLOW ? place->workflow : NULL, "project",
                     width <= MEMORY_PROJECT ? place->project : NULL, "risk", place->risk);
}

static int check_room(const json_t *scope, struct err *e)
{
    if (store_count_memories_in(scope) >= MEMORY_MAX_IN_A_SCOPE)
        err_set(e, &ERR_LIMIT, "this scope has %d memories, which is the most",
                MEMORY_MAX_IN_A_SCOPE);
    else if (store_count_memories_of(json_text_at(scope, "principal", "")) >=
             MEMORY_MAX_FOR_A_PRINCIPAL)
        err_set(e, &ERR_LIMIT, "this principal has %d memories, which is the most",
                MEMORY_MAX_FOR_A_PRINCIPAL);
    else
        return 0;
    return err_remedy(e, "Remove some, or wait for them to expire.");
}

static void record(const json_t *entry, const struct box *box, const char *type, json_t *data)
{
    if (box)
        events_add(box, type, SOURCE_HOST, data);
    else
        events_add_own(json_text_at(json_object_get(entry, "scope"), "principal", ""), type, data);
}

json_t *memory_add(const char *text, json_t *scope, json_t *provenance, int64_t ttl,
                   const struct box *box, struct err *e)
{
    if (check_room(scope, e) < 0)
        return NULL;
    char id[ID_SIZE];
    random_hex(id, sizeof id);
    bool is_untrusted = json_array_size(json_object_get(provenance, "sources"));
    json_object_set_new(provenance, "untrusted", json_boolean(is_untrusted));
    json_int_t now = clock_wall_ms();
    AUTO_JSON json_t *entry =
        json_pack("{s:s,s:s,s:O,s:O,s:I,s:I}", "id", id, "text", text, "scope", scope, "provenance",
                  provenance, "created_at", now, "expires_at", now + ttl);
    store_add_memory(entry);
    record(entry, box, "memory.written",
           json_pack("{s:s,s:O,s:b,s:I,s:O}", "id", id, "scope", json_object_get(scope, "kind"),
                     "untrusted", is_untrusted, "size", (json_int_t)strlen(text), "by",
                     json_object_get(provenance, "principal")));
    return store_commit(e) < 0 ? NULL : json_incref(entry);
}

json_t *memory_find(const char *id, const json_t *scope, const char *principal, struct err *e)
{
    AUTO_JSON json_t *entry = store_find_memory(id);
    const json_t *own = json_object_get(entry, "scope");
    if (entry && (!scope || json_equal(scope, own)) &&
        (!principal || strcmp(json_text_at(own, "principal", ""), principal) == 0))
        return json_incref(entry);
    err_set(e, &ERR_NOT_FOUND, "there is no memory '%.100s'", id);
    err_remedy(e, "It may have expired. Search for it, or list the memories.");
    return NULL;
}

static bool is_in_word(char c)
{
    return (unsigned char)c >= 0x80 || isalnum((unsigned char)c);
}

/* All ASCII punctuation only parts words, as it does in the index. */
static json_t *words_of(const char *query, struct err *e)
{
    AUTO_JSON json_t *words = json_array();
    bool is_text = strlen(query) <= MEMORY_MAX_QUERY && text_is_utf8(slice_str(query));
    for (const char *next = query; is_text && *next;) {
        size_t len = 0;
        while (is_in_word(next[len]))
            len++;
        if (len)
            json_array_append_new(words, json_stringn(next, len));
        next += len ? len : 1;
    }
    if (is_text && json_array_size(words) <= MEMORY_MAX_WORDS)
        return json_incref(words);
    err_set(e, &ERR_INVALID, "a query must be at most %d words, in at most %d bytes of UTF-8",
            MEMORY_MAX_WORDS, MEMORY_MAX_QUERY);
    err_remedy(e, "Search for the few words that matter most.");
    return NULL;
}

json_t *memory_select(const struct memory_filter *filter, const char *query, int64_t offset,
                      int64_t limit, struct err *e)
{
    AUTO_JSON json_t *words = query ? words_of(query, e) : NULL;
    return query && !words ? NULL : store_select_memories(filter, words, offset, limit);
}

int memory_remove(const json_t *entry, const char *by, const struct box *box, struct err *e)
{
    const char *id = json_text_at(entry, "id", "");
    store_delete_memory(id);
    record(entry, box, "memory.removed", json_pack("{s:s,s:s}", "id", id, "by", by));
    return store_commit(e);
}

json_t *memory_describe(const json_t *entry)
{
    json_t *described = json_copy((json_t *)entry);
    json_object_update_new(
        described, json_pack("{s:s,s:s}", "created_at",
                             clock_format(json_integer_at(entry, "created_at")).text, "expires_at",
                             clock_format(json_integer_at(entry, "expires_at")).text));
    return described;
}
