#include "daemon/core/telemetry/ledger.h"

#include "base/clock.h"
#include "base/text.h"
#include "daemon/core/broker/broker.h"
#include "daemon/core/events.h"
#include "daemon/core/fields.h"
#include "daemon/store/ledger.h"

#include <string.h>

static const double DEAREST_CALL = 1e6, LARGEST_SCORE = 1e9;

static bool is_one_of(const char *word, const char *words)
{
    return text_list_has(slice_str(words), ' ', word);
}

struct charge ledger_charge_of(const char *type, const json_t *data)
{
    double usd = json_number_value(json_object_get(data, "usd"));
    usd = usd < 0 ? 0 : usd > DEAREST_CALL ? DEAREST_CALL : usd;
    return (struct charge){strcmp(type, "model.called") == 0 ? usd : 0,
                           is_one_of(type, "tool.called api.charged") ? usd : 0};
}

/* The account of the box whose tool server this is, or NULL. */
static json_t *find_client(const struct box *box)
{
    const char *id = broker_client_of(box->settings);
    return id ? store_find_account(id, "", true) : NULL;
}

/* A tool server belongs in its client's report and trace. */
static void open_account(const struct box *box, const char *traceparent, int64_t running_since)
{
    AUTO_JSON json_t *client = find_client(box);
    const char *profile = json_text_at(box->door.grants.policy, "profile", "default");
    store_open_account(&(struct ledger_row){
        .box = box->id,
        .name = box->name,
        .principal = json_text_at(client, "principal", box->principal),
        .session = box->session,
        .workflow = box->workflow,
        .profile = json_text_at(client, "profile", profile),
        .family = json_text_at(client, "family", box->family ? box->family : box->id),
        .traceparent = traceparent,
        .parent = json_text_at(client, "box", json_text_at(box->settings, "parent", NULL)),
        .created_at = box->created_at,
        .run_ms = box->ended_at > box->created_at ? box->ended_at - box->created_at : 0,
        .running_since = running_since,
    });
}

/* For a box that is older than the ledger. */
static void open_account_late(const struct box *box)
{
    open_account(box, NULL, box->ended_at || box->pause ? 0 : box->created_at);
}

static void note_life(const struct box *box, const char *type, const json_t *data)
{
    bool runs_on = !box->pause && !is_one_of(type, "box.ended box.failed");
    /* Its keeper ends it on time, even if no daemon learns of that until days later. */
    int64_t now = clock_wall_ms();
    open_account_late(box);
    store_clock_account(box->id, !runs_on && box->expires_at < now ? box->expires_at : now,
                        runs_on);
    if (strcmp(type, "box.ended") == 0 &&
        strcmp(json_text_at(data, "reason", ""), REASON_INFRASTRUCTURE) == 0)
        store_put_outcome(box->id, OUTCOME_INFRASTRUCTURE, NULL, false);
}

void ledger_note(const struct box *box, const char *type, const char *traceparent,
                 const json_t *data)
{
    struct charge charge = ledger_charge_of(type, data);
    if (charge.model > 0 || charge.tools > 0)
        store_charge_account(box->id, (int64_t)(charge.model * LEDGER_DOLLAR + 0.5),
                             (int64_t)(charge.tools * LEDGER_DOLLAR + 0.5));
    else if (strcmp(type, EVENT_BOX_CREATED) == 0)
        open_account(box, traceparent, clock_wall_ms());
    else if (strcmp(type, "box.adopted") == 0)
        open_account_late(box);
    else if (is_one_of(type, "box.paused box.resumed box.failed box.restarted box.rolled_back "
                             "box.ended"))
        note_life(box, type, data);
}

static json_t *read_outcome(const json_t *body, struct err *e)
{
    struct fields f = fields_of(body, "", "outcome score", e);
    const char *outcome = "";
    fields_string(&f, "outcome", 255, &outcome);
    if (!*outcome ||
        !is_one_of(outcome, OUTCOME_SUCCESS " " OUTCOME_FAILURE " " OUTCOME_INFRASTRUCTURE))
        fields_refuse(&f, "outcome", "success, failure or infrastructure");
    const json_t *score = fields_get(&f, "score");
    double value = json_number_value(score);
    if (score && (!json_is_number(score) || value < -LARGEST_SCORE || value > LARGEST_SCORE))
        fields_refuse(&f, "score", "a number from -1e9 to 1e9");
    return fields_finish(&f) < 0 ? NULL
                                 : json_pack("{s:s,s:O*}", "outcome", outcome, "score", score);
}

static json_t *find_account(const struct caller *caller, const char *id_or_name, struct err *e)
{
    AUTO_BOX struct box *box = caller_find_box(caller, id_or_name, e);
    if (!box)
        return store_find_account(id_or_name, caller->principal, !caller->key);
    if (!box->created) {
        err_set(e, &ERR_CONFLICT, "box %s has not come up", box->id);
        err_remedy(e, "Only a box that has run can have an outcome.");
        return NULL;
    }
    open_account_late(box);
    json_t *account = store_find_account(box->id, box->principal, true);
    if (!account && store_commit(e) == 0)
        err_set(e, &ERR_INTERNAL, "the ledger cannot be read");
    return account;
}

json_t *ledger_record_outcome(const struct caller *caller, const char *id_or_name,
                              const json_t *body, struct err *e)
{
    AUTO_JSON json_t *data = read_outcome(body, e);
    AUTO_JSON json_t *account = data ? find_account(caller, id_or_name, e) : NULL;
    if (!account)
        return NULL;
    const struct box subject = {.id = json_text_at(account, "box", ""),
                                .session = json_text_at(account, "session", ""),
                                .workflow = json_text_at(account, "workflow", ""),
                                .principal = json_text_at(account, "principal", "")};
    store_put_outcome(subject.id, json_text_at(data, "outcome", ""), json_object_get(data, "score"),
                      true);
    events_add(&subject, "outcome.recorded", SOURCE_HOST, json_copy(data));
    json_object_set(data, "box", json_object_get(account, "box"));
    return store_commit(e) < 0 ? NULL : json_incref(data);
}
