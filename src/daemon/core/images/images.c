#include "daemon/core/images/images.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/store/images.h"

#include <string.h>

#define LATEST ":latest"

static const char *id_of(const json_t *image)
{
    return json_text_at(image, "id", "");
}

static json_t *find_by_id(const char *text, struct err *e)
{
    const char *digits = image_id_digits(text);
    AUTO_FREE char *prefix = mem_format(IMAGE_DIGEST_PREFIX "%s", digits ? digits : "-");
    bool ambiguous;
    AUTO_JSON json_t *image = store_find_image(prefix, &ambiguous);
    if (image && !ambiguous)
        return json_incref(image);
    err_set(e, &ERR_NO_IMAGE, "there is %s image '%.200s'", image ? "more than one" : "no", text);
    if (image)
        err_remedy(e, "Give more digits of its id.");
    return NULL;
}

/* Leaves name->text empty unless that is what it was found by. */
static json_t *find(const char *text, struct image_name *name, struct err *e)
{
    bool is_name = image_name_parse(text, name, e) == 0;
    if (!is_name && !image_id_digits(text)) {
        e->kind = &ERR_NO_IMAGE;
        return NULL;
    }
    json_t *image = is_name ? store_find_image_by_name(name->text) : NULL;
    if (image)
        return image;
    *name->text = '\0';
    return find_by_id(text, e);
}

json_t *image_find(const char *name, struct err *e)
{
    return find(name, &(struct image_name){0}, e);
}

json_t *image_describe(const json_t *image)
{
    json_t *described = json_copy((json_t *)image);
    json_object_set_new(described, "names", store_image_names(id_of(image)));
    return described;
}

int image_check_name(const char *text, bool pulled, struct image_name *out, struct err *e)
{
    if (image_name_parse(text, out, e) < 0)
        return -1;
    if (*out->digest && !pulled) {
        err_set(e, &ERR_INVALID, "only a pull can give an image a name with a digest");
        return err_remedy(e, "Use a name with a tag.");
    }
    AUTO_FREE char *word = slice_dup(slice_of(out->text, strcspn(out->text, ":")));
    if (strcmp(out->text + strlen(word), LATEST) != 0 || !store_has_snapshot_named(word))
        return 0;
    err_set(e, &ERR_EXISTS, "'%s' is the name of a snapshot", word);
    return err_remedy(e, "Use another name or tag, or `hutch snapshots rm %s`.", word);
}

bool image_name_is_taken(const char *word)
{
    struct image_name name;
    if (image_name_parse(word, &name, &(struct err){0}) < 0)
        return strcmp(word, IMAGE_HOST) == 0;
    AUTO_JSON json_t *image = store_find_image_by_name(name.text);
    return image || name.shipped;
}

int image_register(const json_t *image, const char *name, struct err *e)
{
    struct image_name parsed;
    if (name && image_check_name(name, true, &parsed, e) < 0)
        return -1;
    AUTO_JSON json_t *known = find_by_id(id_of(image), &(struct err){0});
    AUTO_JSON json_t *record = json_copy((json_t *)image);
    json_object_del(record, "name");
    json_object_set_new(
        record, "added_at",
        json_string(json_text_at(known, "added_at", clock_format(clock_wall_ms()).text)));
    store_put_image(id_of(image), record);
    if (name)
        store_put_image_name(parsed.text, id_of(image));
    return 0;
}

void image_event(const char *principal, const char *type, const json_t *image, json_t *data)
{
    if (image)
        json_object_set(data, "image", json_object_get(image, "id"));
    events_add_own(principal, type, data);
}

json_t *image_remove(const char *name, struct err *e)
{
    struct image_name parsed = {0};
    AUTO_JSON json_t *image = find(name, &parsed, e);
    if (!image)
        return NULL;
    AUTO_JSON json_t *names = store_image_names(id_of(image));
    if (*parsed.text && json_array_size(names) > 1) {
        store_delete_image_name(parsed.text);
        return json_pack("{s:[s],s:[]}", "names", parsed.text, "images");
    }
    AUTO_JSON json_t *used = images_in_use();
    const char *user = json_text_at(used, id_of(image), NULL);
    if (user) {
        err_set(e, &ERR_IN_USE, "the image '%.200s' is in use by %s", name, user);
        err_remedy(e, "Remove that first, with `hutch rm` or `hutch snapshots rm`.");
        return NULL;
    }
    store_delete_image(id_of(image));
    return json_pack("{s:O,s:[s]}", "names", names, "images", id_of(image));
}

/* {HOLDER: {IMAGE ID: true}} */
static json_t *holds;

void image_hold(const json_t *image, const void *holder)
{
    AUTO_FREE char *key = mem_format("%p", holder);
    holds = holds ? holds : json_object();
    if (!json_object_get(holds, key))
        json_object_set_new(holds, key, json_object());
    json_object_set_new(json_object_get(holds, key), id_of(image), json_true());
}

void images_let_go(const void *holder)
{
    AUTO_FREE char *key = json_object_size(holds) ? mem_format("%p", holder) : NULL;
    if (key)
        json_object_del(holds, key);
}

json_t *images_prune(const void *asker)
{
    AUTO_JSON json_t *used = images_in_use();
    images_let_go(asker);
    for (void *at = json_object_iter(holds); at; at = json_object_iter_next(holds, at))
        json_object_update(used, json_object_iter_value(at));
    json_t *removed = json_array();
    store_forget_build_steps();
    for (int64_t after = 0;;) {
        AUTO_JSON json_t *image = store_next_image(&after);
        if (!image)
            return json_pack("{s:[],s:o}", "names", "images", removed);
        AUTO_JSON json_t *names = store_image_names(id_of(image));
        if (json_array_size(names) || json_object_get(used, id_of(image)))
            continue;
        store_delete_image(id_of(image));
        json_array_append(removed, json_object_get(image, "id"));
    }
}
