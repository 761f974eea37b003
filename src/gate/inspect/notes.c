#include "gate/inspect/notes.h"

#include "gate/inspect/exchange.h"

static json_t *notes; /* {BOX: {TOPIC: {KEY: value}}} */

const json_t *notes_get(const struct box *box, const char *topic, const char *key)
{
    return json_object_get(json_object_get(json_object_get(notes, box->id), topic), key);
}

static json_t *object_at(json_t *parent, const char *key)
{
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

void notes_set(const struct box *box, const char *topic, const char *key, json_t *value,
               size_t most)
{
    if (!notes)
        notes = json_object();
    /* An object keeps its keys in the order in which they came. */
    json_t *entries = object_at(object_at(notes, box->id), topic);
    json_object_del(entries, key);
    json_object_set_new(entries, key, value);
    if (json_object_size(entries) > most)
        json_object_del(entries, json_object_iter_key(json_object_iter(entries)));
}

void exchange_forget_box(const struct box *box)
{
    json_object_del(notes, box->id);
}
