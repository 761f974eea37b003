/* The routes with which the owner and keys look after memories. Boxes have tools instead. */
#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/events.h"
#include "daemon/core/fields.h"
#include "daemon/core/memory/entries.h"
#include "daemon/core/memory/intake.h"
#include "policy/box_settings.h"
#include "policy/memory/memory.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_NAME = 255 };

/* *principal is the one that was asked for, or NULL. A key gets its own. */
static int settle_principal(const struct caller *caller, const char **principal, struct err *e)
{
    if (caller->key && *principal && strcmp(*principal, caller->principal) != 0) {
        err_set(e, &ERR_FORBIDDEN, "this key has only the memories of %s", caller->principal);
        return err_remedy(e, "Leave out the principal, or ask the operator.");
    }
    *principal = *principal ? *principal : caller_scope(caller);
    return 0;
}

static int read_place(struct fields *f, const struct caller *caller, struct memory_place *out)
{
    *out = (struct memory_place){.kind = "workflow", .workflow = "default"};
    fields_string(f, "scope", LONGEST_NAME, &out->kind);
    fields_string(f, "principal", LONGEST_NAME, &out->principal);
    fields_string(f, "on_behalf_of", LONGEST_NAME, &out->on_behalf_of);
    fields_string(f, "workflow", LONGEST_NAME, &out->workflow);
    fields_string(f, "project", LONGEST_NAME, &out->project);
    fields_string(f, "session", LONGEST_NAME, &out->session);
    fields_string(f, "risk", LONGEST_NAME, &out->risk);
    if (level_of(MEMORY_SCOPES, out->kind) < MEMORY_SESSION)
        fields_refuse(f, "scope", "session, workflow, project or principal");
    if (out->risk && level_of(RISK_LEVELS, out->risk) < 0)
        fields_refuse(f, "risk", "low, medium or high");
    if (level_of(MEMORY_SCOPES, out->kind) == MEMORY_SESSION && !out->session)
        fields_refuse(f, "session", "given for that scope");
    if (fields_finish(f) < 0 || settle_principal(caller, &out->principal, f->e) < 0)
        return -1;
    out->principal = out->principal ? out->principal : caller->principal;
    return 0;
}

static json_t *add_entry(const struct exchange *x, const json_t *manifest, struct err *e)
{
    struct fields f = fields_of(
        x->json, "",
        "text ttl untrusted scope principal on_behalf_of workflow project session risk", e);
    const char *text = NULL;
    int64_t ttl = 0;
    bool is_untrusted = false;
    struct memory_place place;
    fields_string(&f, "text", MEMORY_MAX_TEXT, &text);
    fields_duration(&f, "ttl", &ttl);
    fields_bool(&f, "untrusted", &is_untrusted);
    if (!text)
        fields_refuse(&f, "text", "given");
    if (read_place(&f, &x->caller, &place) < 0 ||
        memory_settle_ttl(manifest, place.principal, place.kind, &ttl, e) < 0)
        return NULL;
    /* Whoever has a key may be an agent's loop, and the host cannot see what that has read. */
    const char *source = x->caller.key ? INTAKE_OUTSIDER : NULL;
    AUTO_JSON json_t *scope = memory_scope_of(&place);
    AUTO_JSON json_t *provenance = json_pack(
        "{s:s,s:s?,s:s?,s:n,s:s?,s:s,s:[s*]}", "principal", x->caller.principal, "on_behalf_of",
        place.on_behalf_of, "key", x->caller.key ? x->caller.key->id : NULL, "box", "session",
        place.session, "workflow", place.workflow, "sources",
        is_untrusted ? "its writer's word" : source);
    return memory_add(text, scope, provenance, ttl, NULL, e);
}

static int write_entry(struct exchange *x, struct err *e)
{
    if (!x->items) {
        AUTO_JSON json_t *manifest = NULL;
        int fetched =
            x->caller.key ? manifest_fetch(&x->manifest, &x->peer->task, &manifest, e) : 1;
        if (fetched <= 0)
            return fetched;
        AUTO_JSON json_t *entry = add_entry(x, manifest, e);
        if (!entry)
            return -1;
        x->items = memory_describe(entry);
    }
    return exchange_reply_durably(x, 201, e);
}

static int list_entries(struct exchange *x, struct err *e)
{
    struct memory_filter filter = {.principal = exchange_parameter(x, "principal"),
                                   .workflow = exchange_parameter(x, "workflow"),
                                   .project = exchange_parameter(x, "project"),
                                   .risk = exchange_parameter(x, "risk"),
                                   .session = exchange_parameter(x, "session")};
    uint64_t limit, after = 0;
    if (settle_principal(&x->caller, &filter.principal, e) < 0 ||
        exchange_flag(x, "trusted_only", &filter.trusted_only, e) < 0 ||
        exchange_page_size(x, &limit, e) < 0 ||
        exchange_number(x, "after", 0, INT64_MAX, &after, e) < 0)
        return -1;
    limit = min_u64(limit, 100); /* escaped, each may be 50 KB */
    AUTO_JSON json_t *found = memory_select(&filter, exchange_parameter(x, "query"), (int64_t)after,
                                            (int64_t)limit + 1, e);
    if (!found)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < min_u64(json_array_size(found), limit); i++)
        json_array_append_new(items, memory_describe(json_array_get(found, i)));
    AUTO_FREE char *next = mem_format("%" PRIu64, after + limit);
    return exchange_reply_page(x, items, json_array_size(found) > limit ? next : NULL);
}

static int show_entry(struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *entry = memory_find(x->name, NULL, caller_scope(&x->caller), e);
    return entry ? exchange_reply(x, 200, memory_describe(entry)) : -1;
}

static int remove_entry(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        AUTO_JSON json_t *entry = memory_find(x->name, NULL, caller_scope(&x->caller), e);
        if (!entry || memory_remove(entry, x->caller.principal, NULL, e) < 0)
            return -1;
    }
    return exchange_reply_durably(x, 204, e);
}

static int purge(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        struct fields f = fields_of(x->json, "", "session principal", e);
        const char *session = NULL, *principal = NULL;
        fields_string(&f, "session", LONGEST_NAME, &session);
        fields_string(&f, "principal", LONGEST_NAME, &principal);
        if (!session)
            fields_refuse(&f, "session", "given");
        if (fields_finish(&f) < 0 || settle_principal(&x->caller, &principal, e) < 0)
            return -1;
        json_int_t count = store_purge_memories(session, principal);
        const struct box scope = {.id = "",
                                  .session = session,
                                  .workflow = "",
                                  .principal = principal ? principal : x->caller.principal};
        events_add(&scope, "memory.purged", SOURCE_HOST,
                   json_pack("{s:s,s:I,s:s}", "session", session, "count", count, "by",
                             x->caller.principal));
        x->items = json_pack("{s:I}", "purged", count);
    }
    return exchange_reply_durably(x, 200, e);
}

const struct route MEMORY_ROUTES[] = {
    {"POST", "/v1/memory", write_entry, .body = BODY_JSON, .for_keys = true},
    {"GET", "/v1/memory", list_entries,
     .parameters = "query principal workflow project risk session trusted_only limit after",
     .for_keys = true},
    {"POST", "/v1/memory/purge", purge, .body = BODY_JSON, .for_keys = true},
    {"GET", "/v1/memory/{name}", .handle = show_entry, .for_keys = true},
    {"DELETE", "/v1/memory/{name}", .handle = remove_entry, .for_keys = true},
    {0},
};
