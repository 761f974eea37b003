#include "daemon/api/native/images.h"

#include "base/mem.h"
#include "daemon/api/native/image_transfer.h"
#include "daemon/api/native/pages.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/fields.h"
#include "daemon/store/images.h"

#include <inttypes.h>
#include <string.h>

#define KEY_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.:-"

enum { LONGEST_KEY = 128, LONGEST_NAME = 1024 };

json_t *api_keep_image(struct exchange *x, const json_t *image, const char *name, const char *event,
                       struct err *e)
{
    if (image_register(image, name, e) < 0)
        return NULL;
    if (!name)
        image_hold(image, x->peer);
    if (event)
        image_event(x->caller.principal, event, image, json_pack("{s:s*}", "name", name));
    AUTO_JSON json_t *stored = image_find(json_text_at(image, "id", ""), e);
    return stored ? image_describe(stored) : NULL;
}

static json_t *view_any_image(const struct caller *caller, json_t *record)
{
    return caller_sees_image(caller, record) ? image_describe(record) : NULL;
}

static json_t *view_named_image(const struct caller *caller, json_t *record)
{
    AUTO_JSON json_t *image = view_any_image(caller, record);
    return json_array_size(json_object_get(image, "names")) ? json_incref(image) : NULL;
}

static int list_images(struct exchange *x, struct err *e)
{
    bool all = false;
    if (exchange_flag(x, "all", &all, e) < 0)
        return -1;
    return page_reply(x, store_next_image, all ? view_any_image : view_named_image, e);
}

static int show_image(struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *image = image_find(x->name, e);
    if (x->caller.key && (!image || !caller_sees_image(&x->caller, image)))
        return err_set(e, &ERR_NO_IMAGE, "there is no image '%.200s'", x->name);
    return image ? exchange_reply(x, 200, image_describe(image)) : -1;
}

int api_check_step_key(const char *key, struct err *e)
{
    if (!key[strspn(key, KEY_CHARACTERS)] && strlen(key) <= LONGEST_KEY)
        return 0;
    return err_set(e, &ERR_INVALID, "a step's key must be 1 to 128 letters, digits and '_.:-'");
}

static int show_step(struct exchange *x, struct err *e)
{
    if (api_check_step_key(x->name, e) < 0)
        return -1;
    AUTO_JSON json_t *image = store_find_image_by_step(x->name);
    if (!image)
        return err_set(e, &ERR_NO_IMAGE, "the build cache has no step %s", x->name);
    image_hold(image, x->peer);
    return exchange_reply(x, 200, image_describe(image));
}

static int tag_image(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "name", e);
    const char *text = NULL;
    fields_string(&f, "name", LONGEST_NAME, &text);
    if (!text)
        fields_refuse(&f, "name", "given");
    struct image_name name;
    if (fields_finish(&f) < 0 || image_check_name(text, false, &name, e) < 0)
        return -1;
    AUTO_JSON json_t *image = image_find(x->name, e);
    json_t *tagged = image ? api_keep_image(x, image, name.text, "image.tagged", e) : NULL;
    return tagged ? exchange_reply(x, 200, tagged) : -1;
}

/* x->items holds what was removed, and x->position the ticket. */
static int reply_when_collected(struct exchange *x, struct err *e)
{
    int outcome =
        images_collect_outcome((uint64_t)x->position, &x->listener, &x->peer->task, x->items, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 200, json_incref(x->items));
}

static int delete_image(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        x->items = image_remove(x->name, e);
        if (!x->items)
            return -1;
        image_event(x->caller.principal, "image.removed", NULL, json_copy(x->items));
        if (json_array_size(json_object_get(x->items, "images")))
            x->position = (int64_t)images_collect();
    }
    if (x->position)
        return reply_when_collected(x, e);
    json_object_update_new(x->items, json_pack("{s:i,s:b}", "freed", 0, "deferred", false));
    return exchange_reply(x, 200, json_incref(x->items));
}

static int prune_images(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        x->items = images_prune(x->peer);
        x->position = (int64_t)images_collect_thoroughly();
        json_int_t count = (json_int_t)json_array_size(json_object_get(x->items, "images"));
        image_event(x->caller.principal, "image.pruned", NULL, json_pack("{s:I}", "count", count));
    }
    return reply_when_collected(x, e);
}

/* An archive is a stranger's word, so its own name never displaces another image. Nor may it pass
 * for a short id, since names are looked up first. */
static bool takes_own_name(const json_t *image, struct image_name *name)
{
    struct err ignored;
    if (image_check_name(json_text_at(image, "name", ""), false, name, &ignored) < 0)
        return false;
    AUTO_FREE char *word = slice_dup(slice_of(name->text, strcspn(name->text, ":")));
    if (image_id_digits(word))
        return false;
    AUTO_JSON json_t *holder = image_find(name->text, &ignored);
    return holder ? json_equal(json_object_get(holder, "id"), json_object_get(image, "id"))
                  : !name->shipped;
}

int api_await_use_of_store(struct exchange *x, const char *done, struct err *e)
{
    AUTO_JSON json_t *manifest = NULL;
    if (x->begun)
        return 1;
    /* One that cannot be read stands in the way of boxes, and not of this. */
    if (manifest_fetch(&x->manifest, &x->peer->task, &manifest, e) == 0)
        return 0;
    return box_request_check_store(backend_chosen(manifest), done, e) < 0 ? -1 : 1;
}

static int import_image(struct exchange *x, struct err *e)
{
    int usable = api_await_use_of_store(x, "imported", e);
    if (usable <= 0)
        return usable;
    const char *given = exchange_parameter(x, "name");
    bool named = true;
    struct image_name name;
    if (exchange_flag(x, "named", &named, e) < 0)
        return -1;
    if (exchange_begins(x)) {
        if (given && image_check_name(given, false, &name, e) < 0)
            return -1;
        x->cursor = given ? mem_strdup(name.text) : NULL;
        x->work = image_transfer_import(x, NULL, e);
        x->release_work = image_transfer_release;
    }
    const json_t *image = NULL;
    int outcome = x->work ? image_transfer_receive(x, x->work, &image, e) : -1;
    if (outcome <= 0)
        return outcome;
    const char *chosen = !given && named && takes_own_name(image, &name) ? name.text : x->cursor;
    json_t *kept = api_keep_image(x, image, chosen, "image.imported", e);
    return kept ? exchange_reply(x, 201, kept) : -1;
}

static int export_image(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        x->items = image_find(x->name, e);
        if (!x->items)
            return -1;
        struct image_name name;
        if (!image_id_digits(x->name) && image_name_parse(x->name, &name, e) == 0 && *name.tag)
            x->cursor = mem_strdup(name.text);
        x->work = image_transfer_export(x, json_text_at(x->items, "id", ""), x->cursor, NULL, e);
        x->release_work = image_transfer_release;
    }
    int status = x->work ? image_transfer_send(x, x->work, e) : -1;
    if (status == HANDLER_DONE)
        image_event(x->caller.principal, "image.exported", x->items,
                    json_pack("{s:s*}", "name", x->cursor));
    return status;
}

#define IMAGE "/v1/images/{name}"

const struct route IMAGE_ROUTES[] = {
    {"GET", "/v1/images", list_images, .parameters = "all limit after", .for_keys = true},
    {"POST", "/v1/images/pull", api_pull_image, .body = BODY_JSON, .large_body = true},
    {"POST", "/v1/images/import", import_image, "name named", .body = BODY_STREAM},
    {"POST", "/v1/images/commit", api_commit_image, .body = BODY_JSON},
    {"POST", "/v1/images/prune", .handle = prune_images},
    {"GET", IMAGE, .handle = show_image, .for_keys = true},
    {"DELETE", IMAGE, .handle = delete_image},
    {"POST", IMAGE "/tag", tag_image, .body = BODY_JSON},
    {"GET", IMAGE "/export", export_image, .parameters = "format whole"},
    {"GET", "/v1/images/steps/{name}", .handle = show_step},
    {0},
};
