#include "daemon/api/compat/creation.h"

#include "base/mem.h"
#include "daemon/api/call.h"
#include "daemon/core/access/key_grants.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/images/images.h"

#include <stdlib.h>

struct creation {
    struct exchange *x;
    json_t *request;
    const char *shipped; /* NULL once the image is settled */
    char *repeat_key;
    struct link manifest;
    struct call *call;
    bool has_root;
};

struct creation *creation_begin(struct exchange *x, json_t *request, const char *shipped,
                                const char *repeat_key)
{
    struct creation *c = mem_zalloc(sizeof *c);
    *c = (struct creation){x,
                           request,
                           json_object_get(request, "image") ? NULL : shipped,
                           repeat_key ? mem_strdup(repeat_key) : NULL,
                           .manifest.fd = -1,
                           .has_root = true};
    return c;
}

static int settle_image(struct creation *c, struct err *e)
{
    AUTO_JSON json_t *manifest = NULL;
    int fetched = manifest_fetch(&c->manifest, &c->x->peer->task, &manifest, e);
    if (fetched <= 0)
        return fetched;
    const struct key *key = c->x->caller.key;
    const struct backend *backend = backend_chosen(manifest);
    AUTO_JSON json_t *built = backend->find_image
                                  ? backend->find_image(manifest, c->shipped, false, e)
                                  : image_find(c->shipped, e);
    /* Without it, the box gets the usual image, unless that is `host` and not for this key. */
    bool needs_it = key && !key->is_local && !backend->find_image;
    if (!(key && key_grants_name_image(key, manifest)) && (built || needs_it))
        json_object_set_new(c->request, "image", json_string(c->shipped));
    c->shipped = NULL;
    return 1;
}

int creation_step(struct creation *c, json_t **box, struct err *e)
{
    int status = c->shipped ? settle_image(c, e) : 1;
    while (status > 0) {
        if (!c->call) {
            json_t *body = json_copy(c->request);
            json_object_set_new(body, "root", json_boolean(c->has_root));
            c->call = call_begin(c->x, (struct call_request){"POST", "/v1/boxes", .body = body,
                                                             .repeat_key = c->repeat_key});
        }
        int outcome = call_step(c->call, e);
        *box = call_reply(c->call);
        /* A conflict may be with an earlier try of the same request, which got no root. */
        bool may_be_root = outcome < 0 && (e->kind == &ERR_FORBIDDEN ||
                                           e->kind == &ERR_UNSUPPORTED || e->kind == &ERR_CONFLICT);
        if (!c->has_root || !may_be_root)
            return outcome;
        c->has_root = false;
        call_drop(&c->call);
    }
    return status;
}

void creation_drop(struct creation **pointer)
{
    struct creation *c = *pointer;
    *pointer = NULL;
    if (!c)
        return;
    call_drop(&c->call);
    link_close(&c->manifest);
    json_decref(c->request);
    free(c->repeat_key);
    free(c);
}
