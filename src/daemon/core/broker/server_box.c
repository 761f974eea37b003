/* The box of a server. A remote server's runs nothing: it only holds the grants at the gate. */
#include "daemon/core/broker/server.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/broker/broker.h"
#include "daemon/core/door/environment.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/tier_choice.h"

/* With no daemon to end it, it still outlives its client by no more than this. */
static const int64_t SLACK = SECONDS(5);

int server_box_grants(const json_t *spec, const json_t *sealed, const json_t *upstream,
                      struct grants *out, struct err *e)
{
    out->policy = json_deep_copy(json_object_get(spec, "policy"));
    out->mirrors = json_deep_copy(json_object_get(spec, "mirrors"));
    json_t *values = json_object();
    const char *name;
    const json_t *secret;
    json_object_foreach (json_object_get(out->policy, "secrets"), name, secret)
        json_object_set(values, name,
                        json_object_get(json_object_get(sealed, "server_secrets"), name));
    AUTO_JSON json_t *request = json_pack("{s:o,s:O*}", "secret_values", values, "mirrors",
                                          json_object_get(sealed, "mirrors"));
    return grants_complete(&(struct grants){.upstream = (json_t *)upstream}, request, out, e);
}

static int64_t ttl_of(const struct server *s)
{
    int64_t left = s->client->expires_at - clock_wall_ms();
    return (left < 0 ? 0 : left > DAYS(1) ? DAYS(1) : left) + SLACK;
}

static json_t *compose_body(const struct server *s)
{
    const struct box *client = s->client;
    json_t *body = json_deep_copy(json_object_get(json_object_get(s->spec, "policy"), "box"));
    if (!json_object_get(body, "limits"))
        json_object_set_new(body, "limits", json_object());
    json_object_set_new(json_object_get(body, "limits"), "ttl",
                        json_thousandths((uint64_t)ttl_of(s)));
    json_object_update_new(body, json_pack("{s:s,s:s,s:{s:s,s:s},s:b,s:o}", "session",
                                           client->session, "workflow", client->workflow, "labels",
                                           "hutch.server", s->name, BROKER_CLIENT_LABEL, client->id,
                                           "emulate", box_has_setting(client, "emulated"), "env",
                                           server_setting(s, "env")));
    return body;
}

static int prepare(struct server *s, struct err *e)
{
    AUTO_JSON json_t *sealed = box_recall_request(s->client, e);
    if (!sealed)
        return -1;
    json_decref(s->private);
    s->private = json_incref(json_object_get(json_object_get(sealed, "servers"), s->name));
    AUTO_JSON json_t *body = compose_body(s);
    struct box_request *request = s->request = box_request_new(NULL);
    box_request_place(request, s->manifest);
    s->survey = survey_new(&s->task);
    if (server_box_grants(s->spec, sealed, s->client->door.grants.upstream, &request->grants, e) <
            0 ||
        box_request_read(body, BROKER_PRINCIPAL, request, e) < 0)
        return -1;
    return environment_check_request(&request->grants, request, e) < 0 ? -1 : 1;
}

static void forget_making(struct server *s)
{
    link_close(&s->manifest_link);
    json_decrefp(&s->manifest);
    box_request_free(s->request);
    s->request = NULL;
    survey_release(s->survey);
    s->survey = NULL;
}

static int create(struct server *s, struct err *e)
{
    int status = 1;
    if (!s->request && (status = manifest_fetch(&s->manifest_link, &s->task, &s->manifest, e)) > 0)
        status = prepare(s, e);
    if (status > 0)
        status = tier_choice_step(s->request, s->manifest, s->survey, e);
    if (status <= 0)
        return status;
    s->box = box_create(s->request, NULL, e);
    s->request = NULL;
    forget_making(s);
    if (s->box)
        bell_listen(&s->box->changed, &s->box_changed, &s->task);
    return s->box ? 1 : -1;
}

int server_box_step(struct server *s, struct err *e)
{
    int status = s->box ? 1 : create(s, e);
    return status <= 0 ? status : box_start_outcome(s->box, e);
}

int64_t server_box_renew(struct server *s)
{
    int64_t ttl = ttl_of(s);
    if (s->box->expires_at - clock_wall_ms() < ttl / 2 + SLACK / 4)
        box_renew(s->box, ttl, NULL, &(struct err){0});
    return (int64_t)max_u64((uint64_t)(s->box->expires_at - clock_wall_ms()) / 2, SECONDS(1));
}

void server_box_end(struct server *s)
{
    forget_making(s);
    listener_drop(&s->box_changed);
    if (s->box)
        box_forget(s->box);
    box_drop(&s->box);
}
