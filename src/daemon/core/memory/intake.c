#include "daemon/core/memory/intake.h"

#include "base/mem.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/store/store.h"
#include "json/list.h"

enum { MOST_SOURCES = 8, LONGEST_SOURCE = 100 };

#define UNKNOWN_PAST "a past that was not recorded"

/* Returns whether it is new. The first few say enough. */
static bool add(struct box *box, const char *source)
{
    if (!box->untrusted)
        box->untrusted = json_pack("[s]", UNKNOWN_PAST);
    AUTO_JSON json_t *text = json_lossy_cut(source, LONGEST_SOURCE);
    return !list_has(box->untrusted, text) && json_array_size(box->untrusted) < MOST_SOURCES &&
           json_array_append(box->untrusted, text) == 0;
}

void intake_inherit(struct box *box, const json_t *snapshot)
{
    const json_t *sources = json_object_get(snapshot, "untrusted");
    if (!json_object_get(snapshot, "box"))
        add(box, "an imported snapshot");
    else if (!sources)
        add(box, UNKNOWN_PAST);
    for (size_t i = 0; i < json_array_size(sources); i++)
        add(box, json_string_value(json_array_get(sources, i)));
}

void intake_begin(struct box *box, const struct box_request *request)
{
    box->untrusted = json_array();
    AUTO_JSON json_t *named =
        request->is_derived
            ? NULL
            : snapshot_find(json_text_at(box->settings, "image", ""), &(struct err){0});
    if (request->snapshot || named)
        intake_inherit(box, request->snapshot ? request->snapshot : named);
    if (json_array_size(json_object_get(box->settings, "mounts")))
        add(box, "mounted files");
    if (json_text_at(box->settings, "project", NULL))
        add(box, "a project");
}

void intake_adopt(struct box *box)
{
    /* The last daemon may have died before it had stored the gate's last report. */
    if (grants_have_rules(&box->door.grants))
        intake_note(box, INTAKE_NETWORK);
}

void intake_note(struct box *box, const char *source)
{
    if (box->phase == BOX_ENDED || !add(box, source))
        return;
    box_save(box);
    store_commit(&(struct err){0}); /* a daemon that cannot do that stores no memory either */
}

json_t *intake_list(struct box *box)
{
    gate_listen();
    if (json_integer_value(json_array_get(json_object_get(box->door.used, "total"), 1)) > 0)
        intake_note(box, INTAKE_NETWORK);
    return box->untrusted ? json_copy(box->untrusted) : json_pack("[s]", UNKNOWN_PAST);
}
