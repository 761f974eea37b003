#include "daemon/core/events.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/telemetry/telemetry.h"
#include "daemon/core/timeline/timeline.h"

#include <string.h>

struct bell events_added;

static void add(const struct box *box, const char *type, const char *source,
                const char *traceparent, json_t *data)
{
    const struct event_row row = {
        .time = clock_wall_ms(),
        .type = type,
        .source = source,
        .box = box->id,
        .session = box->session,
        .workflow = box->workflow,
        .principal = box->principal,
        .names_box = strcmp(type, EVENT_BOX_CREATED) == 0 ? box->name : NULL,
        .data = data,
        .traceparent = traceparent,
    };
    telemetry_note(box, type, traceparent, data);
    if (floods_admit(&row)) {
        store_add_event(&row);
        bell_ring(&events_added);
    }
    json_decref(data);
}

void events_add(const struct box *box, const char *type, const char *source, json_t *data)
{
    add(box, type, source, NULL, data);
}

void events_add_traced(const struct box *box, const char *type, const struct traceparent *trace,
                       json_t *data)
{
    add(box, type, SOURCE_HOST, *trace->text ? trace->text : NULL, data);
}

void events_add_own(const char *principal, const char *type, json_t *data)
{
    const struct box nobody = {.id = "", .session = "", .workflow = "", .principal = principal};
    events_add(&nobody, type, SOURCE_HOST, data);
}

char *events_find_box(const struct caller *caller, const char *id_or_name, struct err *e)
{
    char *id = store_box_in_events(id_or_name, caller->principal, !caller->key);
    AUTO_BOX struct box *box = id ? NULL : caller_find_box(caller, id_or_name, e);
    return box ? mem_strdup(box->id) : id;
}
