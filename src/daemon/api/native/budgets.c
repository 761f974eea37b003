/* The routes about what may be spent. */
#include "daemon/api/native/native.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/door/manifest.h"

#include <string.h>

#define SELECTORS "box session workflow tool principal"

static bool is_name(const char *text)
{
    return *text && strlen(text) <= 255 && text_is_utf8(slice_str(text));
}

static int read_selector(const struct exchange *x, struct budget_selector *out, struct err *e)
{
    static const char *const scopes[] = {"box", "session", "workflow", "tool"};
    *out = (struct budget_selector){.principal = exchange_parameter(x, "principal")};
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(scopes); i++) {
        const char *name = exchange_parameter(x, scopes[i]);
        if (name) {
            out->scope = scopes[i];
            out->name = name;
            count++;
        }
    }
    if (count == 1 && is_name(out->name) && (!out->principal || is_name(out->principal)))
        return 0;
    err_set(e, &ERR_INVALID, "a budget is that of one box, session, workflow or tool");
    return err_remedy(e, "Name just one, in 1 to 255 bytes of UTF-8.");
}

static int show_budget(struct exchange *x, struct err *e)
{
    struct budget_selector which;
    json_t *budget = read_selector(x, &which, e) < 0 ? NULL : budget_show(&x->caller, &which, e);
    return budget ? exchange_reply(x, 200, budget) : -1;
}

static int change_caps(struct exchange *x, struct err *e)
{
    struct budget_selector which;
    AUTO_JSON json_t *manifest = NULL;
    int fetched = read_selector(x, &which, e) < 0
                      ? -1
                      : manifest_fetch(&x->manifest, &x->peer->task, &manifest, e);
    if (fetched <= 0)
        return fetched;
    x->position = clock_steady_ms();
    return budget_set(&x->caller, &which, x->json, manifest, e) < 0 ? -1 : 1;
}

static int set_budget(struct exchange *x, struct err *e)
{
    int outcome = x->position ? 1 : change_caps(x, e);
    if (outcome <= 0)
        return outcome;
    bell_listen(&doors_changed, &x->listener, &x->peer->task);
    exchange_wake_in(x, SECONDS(1));
    outcome = x->flush ? 1 : budget_await_gate(x->position, e);
    if (outcome > 0)
        outcome = exchange_await_disk(x, e);
    return outcome <= 0 ? outcome : show_budget(x, e);
}

const struct route BUDGET_ROUTES[] = {
    {"GET", "/v1/budget", show_budget, SELECTORS, .for_keys = true},
    {"POST", "/v1/budget", set_budget, SELECTORS, .body = BODY_JSON, .for_keys = true},
    {0},
};
