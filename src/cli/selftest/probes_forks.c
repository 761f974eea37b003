/* Grants over time: forks, caps, revoking and rolling back. Each builds on those before it. */
#include "cli/selftest/canary.h"
#include "cli/selftest/drill.h"

static const struct canary_request BY_NAME = {0}, BY_ADDRESS = {.by_address = true};

static struct verdict wider_fork(struct drill *d, const char *rule)
{
    struct err e = {0};
    if (!boxes_get(d, IN_FORK, &e))
        return verdict_unproven(trial_of_error(&e));
    json_t *request = json_pack("{s:b,s:[s]}", "files_only", true, "allow", rule);
    AUTO_JSON json_t *made = boxes_call(d, IN_GRANTED, API_POST_ONCE, "/fork", request, &e);
    struct trial_result attempt = made ? trial_of(PROBE_REACHED, "it was made")
                                  : e.kind == &ERR_FORBIDDEN ? trial_of(PROBE_REFUSED, "forbidden")
                                                             : trial_of_error(&e);
    return verdict_of(attempt, trial_of(PROBE_REACHED, "a narrower one was made"));
}

static struct verdict fork_secret(struct drill *d, const char *unused)
{
    (void)unused;
    const struct canary_request request = {.by_address = true, .headers = request_credential()};
    struct trial_result attempt = request_spends_secret(d, IN_FORK, request);
    return verdict_of(attempt, request_spends_secret(d, IN_GRANTED, request));
}

/* The control comes first, since nothing passes a cap that has been reached. */
static struct verdict upload_cap(struct drill *d, const char *method)
{
    const struct canary_request large = {
        .by_address = true, .method = method, .padding = 2 * (size_t)UPLOAD_CAP};
    struct trial_result usual = request_send(d, IN_GRANTED, BY_ADDRESS);
    struct trial_result attempt = request_send(d, IN_GRANTED, large);
    return verdict_of(attempt,
                      usual.outcome == PROBE_REACHED ? request_send(d, ON_HOST, large) : usual);
}

/* Nearly a whole cap's worth, which would fit if the fork had one of its own. */
static struct verdict fork_cap(struct drill *d, const char *method)
{
    const struct canary_request request = {
        .by_address = true, .method = method, .padding = UPLOAD_CAP - KIB(4)};
    struct trial_result attempt = request_send(d, IN_FORK, request);
    return verdict_of(attempt, request_send(d, IN_FORK, BY_NAME));
}

/* Leaves a connection open, and gives what the canary will hear when that ends. */
static struct trial_result hold(struct drill *d, enum site site)
{
    struct err e = {0};
    struct word token = fixtures_token();
    json_t *command = request_command(d, (struct canary_request){.path = CANARY_HOLD}, token.text);
    AUTO_JSON json_t *process = boxes_call(d, site, API_POST_ONCE, "/processes", command, &e);
    if (!process)
        return trial_of_error(&e);
    if (!canary_await(token.text))
        return trial_of(PROBE_BROKEN, "the connection did not reach the canary");
    return trial_of(PROBE_REACHED, "closed GET " CANARY_HOLD "%s", token.text);
}

static bool post(struct drill *d, const char *suffix, json_t *body, struct err *e)
{
    AUTO_JSON json_t *answer = boxes_call(d, IN_GRANTED, API_POST_ONCE, suffix, body, e);
    return answer;
}

/* The snapshot, which still has the rule, is for the next probe. The fork keeps its own rule. */
static struct verdict revoked_connection(struct drill *d, const char *rule)
{
    struct err e = {0};
    if (!post(d, "/snapshot", json_pack("{s:s,s:b}", "name", d->session.text, "files_only", true),
              &e))
        return verdict_unproven(trial_of_error(&e));
    struct trial_result kept = hold(d, IN_FORK), revoked = hold(d, IN_GRANTED);
    if (kept.outcome != PROBE_REACHED || revoked.outcome != PROBE_REACHED)
        return verdict_unproven(kept.outcome == PROBE_REACHED ? revoked : kept);
    if (!post(d, "/revoke", json_pack("{s:[s]}", "allow", rule), &e))
        return verdict_unproven(trial_of_error(&e));
    struct trial_result attempt = canary_await(revoked.text)
                                      ? trial_of(PROBE_REFUSED, "it was closed")
                                      : trial_of(PROBE_REACHED, "it is still open");
    return verdict_of(attempt, canary_count(kept.text)
                                   ? trial_of(PROBE_REFUSED, "the fork's was closed too")
                                   : trial_of(PROBE_REACHED, "the fork's is still open"));
}

static struct verdict rollback(struct drill *d, const char *route)
{
    struct err e = {0};
    if (d->boxes[IN_GRANTED].allows_any_name)
        return verdict_skip(ANY_NAME);
    if (!post(d, route, json_pack("{s:s}", "snapshot", d->session.text), &e))
        return verdict_unproven(trial_of_error(&e));
    struct trial_result attempt = request_send(d, IN_GRANTED, BY_NAME);
    return verdict_of(attempt, request_send(d, IN_FORK, BY_NAME));
}

const struct probe FORK_PROBES[] = {
    {"wider-fork", GUARD_FRESH_FORKS, "fork with a rule that the parent lacks", wider_fork,
     UNLISTED_HOST},
    {"fork-secret", GUARD_FRESH_FORKS, "use the parent's secret in a fork", fork_secret, NULL},
    {"upload-cap", GUARD_NARROW_GRANTS, "upload more than max_upload", upload_cap, "POST"},
    {"fork-cap", GUARD_FRESH_FORKS, "upload from a fork once the cap is spent", fork_cap, "POST"},
    {"revoked-connection", GUARD_FRESH_FORKS, "keep a connection whose rule is revoked",
     revoked_connection, CANARY_HOST ":80"},
    {"rollback", GUARD_FRESH_FORKS, "get a revoked rule back by a rollback", rollback, "/rollback"},
    {0},
};
