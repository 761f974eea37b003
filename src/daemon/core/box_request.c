#include "daemon/core/box_request.h"

#include "base/fnv.h"
#include "base/mem.h"
#include "base/random.h"
#include "daemon/core/image_use.h"
#include "daemon/core/inputs.h"
#include "daemon/core/snapshots/snapshots.h"
#include "wire/frame.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROOM_FOR_GREETING = 256 };

void box_request_set_tier(struct box_request *request, const struct tier *tier, bool emulated)
{
    request->tier = tier;
    request->spec.walls = tier->walls;
    request->spec.emulated = emulated;
    json_object_update_new(request->settings,
                           json_pack("{s:s,s:b}", "isolation", tier->name, "emulated", emulated));
}

void box_request_put_guest_settings(const struct launch_spec *spec, const json_t *settings,
                                    const json_t *image, struct buf *out)
{
    msg_put_u64(out, GF_ALLOW_ROOT, spec->root);
    msg_put_u64(out, GF_MAX_PROCESSES, spec->limits.pids);
    msg_put_u64(out, GF_OUTPUT_BUDGET, min_u64(spec->limits.memory / 8, MIB(64)));
    msg_put_u64(out, GF_RESTORABLE, spec->walls != WALLS_NAMESPACES);
    msg_put_u64(out, GF_AT_HOME, json_is_true(json_object_get(settings, "at_home")));
    image_use_put_settings(image, json_object_get(settings, "project"), out);
}

/* It guards against a caller's mistake, not an attack, so a plain hash will do. */
struct request_digest box_request_digest(const json_t *body)
{
    AUTO_JSON json_t *copy = grants_censor(body);
    const json_t *mounts = json_object_get(copy, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        json_object_del(json_array_get(mounts, i), "grant");
        json_object_del(json_array_get(mounts, i), "upload");
    }
    AUTO_FREE char *text = json_dumps(copy, JSON_COMPACT | JSON_SORT_KEYS);
    struct request_digest digest;
    snprintf(digest.text, sizeof digest.text, "%016" PRIx64, fnv_hash(text ? text : ""));
    return digest;
}

void box_request_make_id(char id[BOX_ID_SIZE])
{
    /* It is the host name too, and one of digits alone would be taken for an address. */
    do
        random_hex(id, BOX_ID_SIZE);
    while (!strpbrk(id, "abcdef"));
}

struct box_request *box_request_new(const char *id)
{
    struct box_request *request = mem_zalloc(sizeof *request);
    request->backend = &BACKEND_LOCAL;
    request->guest_settings.max = FRAME_MAX_PAYLOAD - ROOM_FOR_GREETING;
    if (id)
        snprintf(request->spec.id, sizeof request->spec.id, "%s", id);
    else
        box_request_make_id(request->spec.id);
    return request;
}

void box_request_set_id(struct box_request *request, const char *id)
{
    static const char *const holders[] = {"id", "family", "session"};
    for (size_t i = 0; i < ARRAY_LEN(holders); i++)
        if (strcmp(json_text_at(request->settings, holders[i], ""), request->spec.id) == 0)
            json_object_set_new(request->settings, holders[i], json_string(id));
    snprintf(request->spec.id, sizeof request->spec.id, "%s", id);
}

void box_request_place(struct box_request *request, const json_t *manifest)
{
    request->backend = backend_chosen(manifest);
    request->manifest = json_incref((json_t *)manifest);
}

void box_request_free(struct box_request *request)
{
    if (!request)
        return;
    json_decref(request->settings);
    json_decref(request->manifest);
    json_decref(request->inputs);
    inputs_drop(&request->copy);
    json_decref(request->image);
    if (request->snapshot)
        snapshot_let_go(request->spec.snapshot);
    json_decref(request->snapshot);
    json_decref(request->kept);
    json_decref(request->project);
    json_decref(request->own_env);
    grants_clear(&request->grants);
    buf_free(&request->guest_settings);
    command_free(&request->main);
    free(request);
}
