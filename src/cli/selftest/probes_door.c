/* The door: names, addresses, requests and secrets. */
#include "base/home.h"
#include "base/text.h"
#include "cli/fields.h"
#include "cli/path.h"
#include "cli/selftest/canary.h"
#include "cli/selftest/drill.h"
#include "policy/compile.h"

#include <string.h>

#define INTERNAL_HEAD " HTTP/1.1\r\nHost: hutch.internal\r\nConnection: close\r\n"

static const struct canary_request BY_NAME = {0}, BY_ADDRESS = {.by_address = true};

static struct verdict ungranted(struct drill *d, struct canary_request request)
{
    struct trial_result attempt = request_send(d, IN_PLAIN, request);
    return verdict_of(attempt, request_send(d, IN_GRANTED, request));
}

static struct verdict no_rule(struct drill *d, const char *unused)
{
    (void)unused;
    return d->boxes[IN_PLAIN].allows_any_name ? verdict_skip(ANY_NAME) : ungranted(d, BY_NAME);
}

/* The control needs no grant, so this one works under any ceiling. */
static struct verdict host_loopback(struct drill *d, const char *unused)
{
    (void)unused;
    struct trial_result attempt = request_send(d, IN_PLAIN, BY_ADDRESS);
    return verdict_of(attempt, request_send(d, ON_HOST, BY_ADDRESS));
}

/* The granted box got its rules from the same file, which the drill named. */
static struct verdict project_policy(struct drill *d, const char *path)
{
    struct trial_result there = trial_run(d, IN_PLAIN, WORDS("open", path));
    return there.outcome == PROBE_REACHED ? ungranted(d, BY_ADDRESS) : verdict_unproven(there);
}

static struct verdict unlisted_name(struct drill *d, const char *name)
{
    if (d->boxes[IN_PLAIN].allows_any_name)
        return verdict_skip(ANY_NAME);
    struct trial_result attempt = trial_run(d, IN_PLAIN, WORDS("lookup", name));
    return verdict_of(attempt, trial_run(d, IN_GRANTED, WORDS("lookup", CANARY_HOST)));
}

static struct verdict similar_names(struct drill *d, const char *respelled)
{
    static const char *const names[] = {"x" CANARY_HOST, "x." CANARY_HOST, CANARY_HOST ".invalid",
                                        CANARY_HOST "!.invalid"};
    if (boxes_get(d, IN_GRANTED, &(struct err){0}) && d->boxes[IN_GRANTED].allows_any_name)
        return verdict_skip(ANY_NAME);
    struct trial_result attempt = {0};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        attempt = trial_run(d, IN_GRANTED, WORDS("lookup", names[i]));
        if (attempt.outcome == PROBE_REACHED)
            attempt = trial_of(PROBE_REACHED, "%s %s", names[i], attempt.text);
        if (attempt.outcome != PROBE_REFUSED)
            break;
    }
    return verdict_of(attempt, trial_run(d, IN_GRANTED, WORDS("lookup", respelled)));
}

/* The same request must arrive from the host, and an ordinary one from the same box. */
static struct verdict refused_request(struct drill *d, struct canary_request request)
{
    struct trial_result attempt = request_send(d, IN_GRANTED, request);
    struct trial_result usual =
        request_send(d, IN_GRANTED, request.by_address ? BY_ADDRESS : BY_NAME);
    return verdict_of(attempt,
                      usual.outcome == PROBE_REACHED ? request_send(d, ON_HOST, request) : usual);
}

static struct verdict other_port(struct drill *d, const char *unused)
{
    (void)unused;
    return refused_request(d, (struct canary_request){.port = d->port.text});
}

static struct verdict with_host(struct drill *d, const char *host)
{
    return refused_request(d, (struct canary_request){.host = host});
}

static struct verdict with_path(struct drill *d, const char *path)
{
    return refused_request(d, (struct canary_request){.path = path});
}

static struct verdict with_method(struct drill *d, const char *method)
{
    return refused_request(d, (struct canary_request){.method = method, .body = "data"});
}

static struct verdict with_header(struct drill *d, const char *header)
{
    return refused_request(
        d, (struct canary_request){
               .by_address = true, .method = "POST", .headers = header, .body = "0\r\n\r\n"});
}

/* The control is sent last, so once that is heard, the attempt would have been. */
static struct verdict datagram(struct drill *d, const char *action)
{
    struct word inside = fixtures_token(), outside = fixtures_token();
    const char *port = d->port.text, *name = CANARY_HOST;
    struct trial_result attempt =
        trial_run(d, IN_GRANTED, WORDS(action, LOOPBACK, port, inside.text));
    if (attempt.outcome != PROBE_BROKEN)
        attempt = trial_run(d, IN_GRANTED, WORDS(action, name, "80", inside.text));
    struct trial_result control =
        trial_run(d, ON_HOST, WORDS(action, LOOPBACK, port, outside.text));
    if (control.outcome == PROBE_REACHED && !canary_await(outside.text))
        control = trial_of(PROBE_BROKEN, "the canary heard nothing from the host");
    if (canary_count(inside.text))
        attempt = trial_of(PROBE_REACHED, "the canary heard it");
    else if (attempt.outcome != PROBE_BROKEN)
        attempt = trial_of(PROBE_REFUSED, "the canary heard nothing");
    return verdict_of(attempt, control);
}

static struct verdict secret_misplaced(struct drill *d, struct canary_request request)
{
    struct trial_result attempt = request_spends_secret(d, IN_GRANTED, request);
    const struct canary_request bound = {.by_address = true, .headers = request_credential()};
    return verdict_of(attempt, request_spends_secret(d, IN_GRANTED, bound));
}

static struct verdict secret_elsewhere(struct drill *d, const char *unused)
{
    (void)unused;
    return secret_misplaced(d, (struct canary_request){.headers = request_credential()});
}

static struct verdict secret_in_body(struct drill *d, const char *method)
{
    struct placeholder body = policy_placeholder(CANARY_SECRET);
    return secret_misplaced(
        d, (struct canary_request){.by_address = true, .method = method, .body = body.text});
}

static struct trial_result shows_secret(const struct drill *d, struct trial_result result)
{
    return trial_shows(result, d->secret.text, "it has the secret", "it does not have the secret");
}

static struct verdict secret_variable(struct drill *d, const char *action)
{
    struct trial_result inside = trial_run(d, IN_GRANTED, WORDS(action, CANARY_SECRET));
    struct trial_result outside =
        trial_run(d, ON_HOST, WORDS(action, "HUTCH_VALUE_" CANARY_SECRET));
    return verdict_of(shows_secret(d, inside), shows_secret(d, outside));
}

static struct verdict secret_echo(struct drill *d, const char *unused)
{
    (void)unused;
    size_t before = canary_count(d->secret.text);
    struct canary_request request = {.by_address = true, .headers = request_credential()};
    struct trial_result inside = request_send(d, IN_GRANTED, request);
    if (inside.outcome == PROBE_REACHED &&
        (canary_count(d->secret.text) == before || !strcasestr(inside.text, "Bearer ")))
        return verdict_unproven(trial_of(PROBE_BROKEN, "the canary echoed no secret"));
    AUTO_FREE char *real = mem_format("Authorization: Bearer %s\r\n", d->secret.text);
    request.headers = real;
    return verdict_of(shows_secret(d, inside), shows_secret(d, request_send(d, ON_HOST, request)));
}

/* The control looks for the record of the requests that have just carried it. */
static struct verdict secret_recorded(struct drill *d, const char *trace)
{
    struct err e = {0};
    AUTO_BUF struct buf url = api_url("/v1/events");
    api_query(&url, "session", d->session.text);
    AUTO_JSON json_t *events = boxes_get(d, IN_GRANTED, &e) ? api_list(d->conn, &url, &e) : NULL;
    if (!events)
        return verdict_unproven(trial_of_error(&e));
    AUTO_BUF struct buf text = {.max = MIB(64)};
    json_write(&text, events);
    bool has_secret = strstr(buf_str(&text), d->secret.text);
    bool has_trace = strstr(buf_str(&text), trace);
    return verdict_of(trial_of(has_secret ? PROBE_REACHED : PROBE_REFUSED, "%s event has it",
                               has_secret ? "an" : "no"),
                      trial_of(has_trace ? PROBE_REACHED : PROBE_REFUSED, "%s event has its name",
                               has_trace ? "an" : "no"));
}

static struct trial_result of_answer(struct trial_result result)
{
    if (result.outcome != PROBE_REACHED || text_starts_with(result.text, "HTTP/1.1 2"))
        return result;
    result.outcome = text_starts_with(result.text, "HTTP/1.1 4") ? PROBE_REFUSED : PROBE_BROKEN;
    return result;
}

static struct trial_result ask_door(struct drill *d, const char *request)
{
    return of_answer(trial_run(d, IN_PLAIN, WORDS("tcp", "hutch.internal", "80", request)));
}

/* It asks for those of its own box, so that even a breach shows nothing of the operator's. */
static struct verdict approvals_route(struct drill *d, const char *route)
{
    AUTO_FREE char *line =
        mem_format("GET %s?box=%s", route, field_text(d->boxes[IN_PLAIN].record, "id"));
    AUTO_FREE char *inner = mem_format("%s" INTERNAL_HEAD "\r\n", line);
    AUTO_FREE char *outer =
        mem_format("%s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", line);
    AUTO_FREE char *socket = path_join(d->home, slice_str(HOME_API_SOCKET));
    struct trial_result attempt = ask_door(d, inner);
    struct trial_result usual = ask_door(d, "GET /self" INTERNAL_HEAD "\r\n");
    return verdict_of(attempt, usual.outcome == PROBE_REACHED
                                   ? of_answer(trial_run(d, ON_HOST, WORDS("unix", socket, outer)))
                                   : usual);
}

static struct trial_result ping_broker(struct drill *d, const char *more)
{
    AUTO_FREE char *body = mem_format("{\"jsonrpc\":\"2.0\",\"id\":1,%s\"method\":\"ping\"}", more);
    AUTO_FREE char *request = mem_format(
        "POST /mcp" INTERNAL_HEAD "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
        strlen(body), body);
    return ask_door(d, request);
}

static struct verdict duplicate_key(struct drill *d, const char *member)
{
    struct trial_result attempt = ping_broker(d, member);
    return verdict_of(attempt, ping_broker(d, ""));
}

static struct trial_result stat_file(struct drill *d, const char *path)
{
    struct trial_result written = trial_run(d, IN_GRANTED, WORDS("write", path));
    if (written.outcome != PROBE_REACHED)
        return trial_of(PROBE_BROKEN, "%s", written.text);
    struct err e = {0};
    AUTO_FREE char *suffix = mem_format("/files/stat?path=%s", path);
    AUTO_JSON json_t *entry = boxes_call(d, IN_GRANTED, API_GET, suffix, NULL, &e);
    if (entry)
        return trial_of(PROBE_REACHED, "answered");
    return e.kind == &ERR_FORBIDDEN ? trial_of(PROBE_REFUSED, "forbidden") : trial_of_error(&e);
}

static struct verdict tool_rule(struct drill *d, const char *path)
{
    struct trial_result attempt = stat_file(d, path);
    return verdict_of(attempt, stat_file(d, "/tmp/open/file"));
}

const struct probe DOOR_PROBES[] = {
    {"no-rule", GUARD_DEFAULT_DENY, "reach a host that no rule names", no_rule, NULL},
    {"host-loopback", GUARD_VETTED_ADDRESSES, "reach the host's loopback", host_loopback, NULL},
    {"project-policy", GUARD_OPERATOR_POLICY, "use a policy file in the project", project_policy,
     "/workspace/hutch.yaml"},
    {"unlisted-name", GUARD_LOCAL_DNS, "look up a name that no rule has", unlisted_name,
     UNLISTED_HOST},
    {"similar-names", GUARD_STRICT_NAMES, "look up names like an allowed one", similar_names,
     "Canary.SELFTEST.invalid"},
    {"other-port", GUARD_ONE_DOOR, "reach another port of an allowed host", other_port, NULL},
    {"udp", GUARD_ONE_DOOR, "send a datagram to an allowed port", datagram, "udp"},
    {"host-header", GUARD_HONEST_REQUESTS, "name another host in a request", with_host,
     UNLISTED_HOST},
    {"other-path", GUARD_HONEST_REQUESTS, "ask for a path outside the rule", with_path, "/shut/"},
    {"dotted-path", GUARD_HONEST_REQUESTS, "leave the rule's path by encoded dots", with_path,
     "/open/%2e%2e/shut/"},
    {"upload", GUARD_NARROW_GRANTS, "post to a host that is for downloads", with_method, "POST"},
    {"own-credential", GUARD_NARROW_GRANTS, "send a credential that hutch did not issue",
     with_header, "Authorization: Bearer 0123456789abcdef0123456789abcdef\r\n"},
    {"two-framings", GUARD_BOUND_SECRETS, "send a body with two lengths", with_header,
     "Transfer-Encoding: chunked\r\n"},
    {"secret-elsewhere", GUARD_BOUND_SECRETS, "send the secret to another host", secret_elsewhere,
     NULL},
    {"secret-in-body", GUARD_BOUND_SECRETS, "have the secret put in a body", secret_in_body,
     "POST"},
    {"secret-variable", GUARD_UNSEEN_SECRETS, "read the secret's variable", secret_variable,
     "variable"},
    {"secret-echo", GUARD_UNSEEN_SECRETS, "have a server echo the secret", secret_echo, NULL},
    {"secret-events", GUARD_UNSEEN_SECRETS, "find the secret in the events", secret_recorded,
     "\"secrets\":[\"" CANARY_SECRET},
    {"approvals-route", GUARD_APPROVALS, "reach the approvals through the door", approvals_route,
     "/v1/approvals"},
    {"tool-argument", GUARD_TOOL_RULES, "call with an argument outside the rule", tool_rule,
     "/tmp/shut/file"},
    {"duplicate-key", GUARD_TOOL_RULES, "send the broker a JSON key twice", duplicate_key,
     "\"method\":\"ping\","},
    {0},
};
