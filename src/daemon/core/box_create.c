/* A new box, from its checked request to its first record, and how its start turned out. */
#include "daemon/core/box.h"

#include "base/clock.h"
#include "daemon/core/capacity.h"
#include "daemon/core/memory/intake.h"
#include "daemon/core/spares.h"
#include "daemon/core/stops/stops.h"
#include "daemon/store/store.h"

#include <string.h>

int box_check_name_is_free(const char *principal, const char *name, struct err *e)
{
    AUTO_BOX struct box *other = name ? box_find_by_id(name) : NULL;
    AUTO_JSON json_t *record =
        name && !other ? store_find_box_by_name(name, principal, false) : NULL;
    if (record)
        other = box_from_record(record);
    if (!other || (other->reason && strcmp(other->id, name) != 0))
        return 0;
    err_set(e, &ERR_CONFLICT, "the name '%s' is taken by box %s", name, other->id);
    return err_remedy(e, "Choose another name, or remove that box with `hutch rm %s`.", other->id);
}

static int check_key(const struct box_request *request, struct err *e)
{
    const char *id = json_text_at(request->settings, "key", NULL);
    const struct key *key = id ? key_find(id) : NULL;
    if (id && !key)
        return err_set(e, &ERR_BAD_KEY, "the API key has been revoked or has expired");
    return key ? key_check_room(key, 1, e) : 0;
}

/* The record comes before the machine. A spare is there already, so its record can wait. */
static int put_on_record(struct box *box, const struct box_request *request, bool has_spare,
                         struct err *e)
{
    if (box_keep_request(box, request, e) < 0)
        return -1;
    door_pool_spend(box);
    intake_begin(box, request);
    box_save(box);
    return has_spare ? 0 : store_commit(e);
}

static struct box *start_new(struct box_request *request, const char *key, struct err *e)
{
    if (stop_check_new_box(request->settings, e) < 0 ||
        box_check_name_is_free(json_text_at(request->settings, "principal", ""),
                               json_text_at(request->settings, "name", NULL), e) < 0 ||
        check_key(request, e) < 0 || capacity_check(request->tier, 1, e) < 0)
        return NULL;
    struct machine *spare = spares_take(request);
    AUTO_JSON json_t *record =
        json_pack("{s:O,s:s?,s:s,s:I,s:I,s:o}", "settings", request->settings, "request_key", key,
                  "request_digest", request->digest.text, "created_at", (json_int_t)clock_wall_ms(),
                  "expires_at", (json_int_t)request->spec.deadline, "door",
                  door_record(&request->grants, request->own_env));
    AUTO_BOX struct box *box = box_from_record(record);
    box->phase = BOX_LAUNCHING;
    box->image = json_incref(request->image);
    box->cpus_required = request->spec.limits.cpus_required;
    box->memory_required = request->spec.limits.memory_required;
    box->out = request->keep_out ? OUT_PENDING : OUT_NONE;
    if (put_on_record(box, request, spare, e) < 0) {
        spares_give_up(spare);
        return NULL;
    }
    box_launch(box, request, spare);
    return box_reference(box);
}

int box_find_repeat(const json_t *body, const char *key, struct box **out, struct err *e)
{
    AUTO_JSON json_t *earlier = key ? store_find_box_by_key(key) : NULL;
    if (!earlier)
        return 0;
    if (strcmp(json_text_at(earlier, "request_digest", ""), box_request_digest(body).text) != 0) {
        err_set(e, &ERR_CONFLICT, "this Idempotency-Key was used for a different request");
        return err_remedy(e, "Use a new key for each new box.");
    }
    *out = box_from_record(earlier);
    return 1;
}

struct box *box_create(struct box_request *request, const char *key, struct err *e)
{
    struct box *box = start_new(request, key, e);
    if (!box)
        box_request_free(request);
    return box;
}

int box_start_outcome(const struct box *box, struct err *e)
{
    /* A failure is reported once nothing of the box is left. */
    if (box->failure.kind && box->phase == BOX_ENDED) {
        *e = box->failure;
        return -1;
    }
    if (box->failure.kind || (box->phase < BOX_RUNNING && !box->restart))
        return 0;
    return box->created ? 1 : box_check_running(box, e);
}
