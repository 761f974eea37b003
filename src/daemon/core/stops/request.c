/* A stop as data: reading a request for one, and describing it. */
#include "daemon/core/stops/stops.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "daemon/core/fields.h"

#include <string.h>

enum { LONGEST_NAME = 255, LONGEST_REASON = 200, ID_SIZE = 13 };

static int read_scope(struct fields *f, const char **kind, const char **name, struct err *e)
{
    static const char *const kinds[] = {"box", "session", "workflow", "tool"};
    size_t given = 0;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        if (!fields_get(f, kinds[i]))
            continue;
        fields_string(f, kinds[i], LONGEST_NAME, name);
        *kind = kinds[i];
        given++;
    }
    if (fields_finish(f) < 0)
        return -1;
    if (given == 1)
        return 0;
    err_set(e, &ERR_INVALID, "a stop has one scope, and this has %zu", given);
    return err_remedy(e, "Give exactly one of box, session, workflow and tool.");
}

/* A pattern that matched nothing would look like a stop, and be none. */
static int check_tool_stop(const char *name, bool freeze, struct err *e)
{
    if (freeze) {
        err_set(e, &ERR_INVALID, "a tool has no boxes to freeze");
        return err_remedy(e, "Leave out --freeze, or stop a box, a session or a workflow.");
    }
    const char *star = strchr(name, '*');
    if (!star || (star > name + 1 && star[-1] == '.' && !star[1]))
        return 0;
    err_set(e, &ERR_INVALID, "'%.100s' is not the name of a tool", name);
    return err_remedy(e, "Write SERVER.TOOL, or SERVER.* for all the tools of one server.");
}

json_t *stop_read_request(const struct caller *caller, const json_t *body, struct err *e)
{
    struct fields f = fields_of(body, "", "box session workflow tool principal freeze reason", e);
    const char *kind = "", *name = "", *principal = caller_scope(caller), *reason = NULL;
    bool freeze = false;
    fields_string(&f, "principal", LONGEST_NAME, &principal);
    fields_string(&f, "reason", LONGEST_REASON, &reason);
    fields_bool(&f, "freeze", &freeze);
    if (read_scope(&f, &kind, &name, e) < 0 ||
        (strcmp(kind, "tool") == 0 && check_tool_stop(name, freeze, e) < 0))
        return NULL;
    if (caller->key && strcmp(principal, caller->principal) != 0) {
        err_set(e, &ERR_FORBIDDEN, "this key can stop only what is %s's", caller->principal);
        err_remedy(e, "Leave out the principal, or ask the operator.");
        return NULL;
    }
    AUTO_BOX struct box *box = NULL;
    if (strcmp(kind, "box") == 0 && !(box = caller_find_box(caller, name, e)))
        return NULL;
    if (box && principal && strcmp(principal, box->principal) != 0) {
        err_set(e, &ERR_NO_BOX, "%.100s has no box '%.100s'", principal, name);
        return NULL;
    }
    char id[ID_SIZE];
    random_hex(id, sizeof id);
    return json_pack("{s:s+,s:s,s:s,s:s?,s:b,s:s?,s:{s:s,s:s?},s:I}", "id", "stop-", id, "kind",
                     kind, "name", box ? box->id : name, "principal",
                     box ? box->principal : principal, "freeze", freeze, "reason", reason, "by",
                     "principal", caller->principal, "key", caller->key ? caller->key->id : NULL,
                     "created_at", (json_int_t)clock_wall_ms());
}

bool stop_is_owners(const json_t *stop)
{
    return !json_text_at(json_object_get(stop, "by"), "key", NULL);
}

bool stop_is_for(const json_t *stop, const char *principal)
{
    return strcmp(json_text_at(stop, "principal", principal), principal) == 0;
}

char *stop_explain(const json_t *stop)
{
    const char *reason = json_text_at(stop, "reason", NULL);
    return mem_format("%s '%s' was %s by %s%s%s%s", json_text_at(stop, "kind", ""),
                      json_text_at(stop, "name", ""),
                      json_is_true(json_object_get(stop, "freeze")) ? "frozen" : "stopped",
                      json_text_at(json_object_get(stop, "by"), "principal", ""),
                      reason ? " (" : "", reason ? reason : "", reason ? ")" : "");
}

json_t *stop_describe(const json_t *stop)
{
    json_t *described = json_copy((json_t *)stop);
    json_object_set_new(described, "created_at",
                        json_string(clock_format(json_integer_at(stop, "created_at")).text));
    return described;
}
