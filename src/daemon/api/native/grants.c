/* The routes about what boxes may reach, and with which secrets. */
#include "daemon/api/native/native.h"

#include "base/clock.h"
#include "daemon/api/mcp/forks.h"
#include "daemon/core/door/secrets.h"
#include "daemon/core/door/vault.h"
#include "daemon/furnish/authority.h"

static int change_grants(struct exchange *x, enum change_kind kind, struct err *e)
{
    if (exchange_begins(x))
        x->change = change_begin(x->box, kind, x->json, x->caller.key, &x->peer->task, e);
    int outcome = x->change ? change_outcome(x->change, e) : -1;
    if (outcome > 0 && (kind == CHANGE_REVOKE || json_is_true(json_object_get(x->json, "replace"))))
        mcp_end_forks(x->box);
    return outcome <= 0 ? outcome : api_show_changed_box(x, e);
}

int api_allow(struct exchange *x, struct err *e)
{
    /* The other members could send a stored secret, or one that the box has, to any host. */
    if (x->login && json_object_size(x->json) > (json_object_get(x->json, "allow") ? 1 : 0)) {
        err_set(e, &ERR_FORBIDDEN, "the dashboard may grant rules in `allow`, and nothing else");
        return err_remedy(e, "Use `hutch allow`.");
    }
    return change_grants(x, CHANGE_ALLOW, e);
}

int api_revoke(struct exchange *x, struct err *e)
{
    return change_grants(x, CHANGE_REVOKE, e);
}

/* Where the operator keeps a secret, a path or a command, is not for a key's holder. */
static void hide_sources(json_t *policy)
{
    const char *name;
    json_t *secret;
    json_object_foreach (json_object_get(policy, "secrets"), name, secret)
        json_object_del(secret, "from");
}

int api_show_policy(struct exchange *x, struct err *e)
{
    (void)e;
    const struct grants *grants = &x->box->door.grants;
    json_t *policy = json_deep_copy(grants->policy), *server;
    json_t *censored = x->caller.key ? policy : NULL;
    hide_sources(censored);
    const char *name;
    json_object_foreach (json_object_get(censored, "servers"), name, server) {
        hide_sources(json_object_get(server, "policy"));
        json_object_del(server, "env");
        json_object_del(server, "headers");
    }
    return exchange_reply(x, 200,
                          json_pack("{s:O,s:o}", "revision", grants->revision, "policy", policy));
}

static int await_boxes(struct exchange *x, struct err *e)
{
    if (!x->position)
        x->position = clock_steady_ms();
    bell_listen(&doors_changed, &x->listener, &x->peer->task);
    int outcome = x->flush ? 1 : doors_await_store(x->position, e);
    if (outcome > 0)
        outcome = exchange_await_disk(x, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

int api_set_secret(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        if (json_object_size(x->json) != 1 || !json_object_get(x->json, "value"))
            return err_set(e, &ERR_INVALID, "the body must be {\"value\": \"...\"}");
        if (secrets_set(x->name, json_object_get(x->json, "value"), e) < 0)
            return -1;
    }
    return await_boxes(x, e);
}

int api_delete_secret(struct exchange *x, struct err *e)
{
    return exchange_begins(x) && secrets_delete(x->name, e) < 0 ? -1 : await_boxes(x, e);
}

int api_list_secrets(struct exchange *x, struct err *e)
{
    uint64_t limit;
    if (exchange_page_size(x, &limit, e) < 0)
        return -1;
    const char *after = exchange_parameter(x, "after");
    json_t *items = secrets_list(after ? after : "", limit + 1);
    bool has_more = json_array_remove(items, limit) == 0;
    return exchange_reply_page(
        x, items, has_more ? json_text_at(json_array_get(items, limit - 1), "name", NULL) : NULL);
}

int api_show_jwks(struct exchange *x, struct err *e)
{
    const json_t *authority = vault_authority(e);
    json_t *keys = authority ? authority_jwks(authority, e) : NULL;
    return keys ? exchange_reply(x, 200, keys) : -1;
}
