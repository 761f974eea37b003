#include "cli/agent/login.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/api.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "cli/variable.h"
#include "policy/ceiling.h"
#include "policy/decide.h"

#include <stdlib.h>
#include <string.h>

static const int64_t SOON_MS = SECONDS(30 * 60);

static const char *advice(const json_t *row)
{
    return json_text_at(row, "log_in", "Log in with the agent outside hutch");
}

static int find_endpoint(const json_t *row, struct login *out, struct err *e)
{
    const char *variable = field_text(row, "url_variable"), *usual = field_text(row, "url");
    struct endpoint given;
    if (endpoint_parse(usual, "url", &out->endpoint, e) < 0 ||
        endpoint_parse(variable_or(variable, usual), variable, &given, e) < 0)
        return -1;
    out->is_redirected = strcmp(given.url, out->endpoint.url) != 0;
    out->endpoint = given;
    return 0;
}

static bool policy_names(const struct new_box *plan, const json_t *profile, const char *secret)
{
    size_t cursor = 0, len = strlen(secret);
    for (const char *text; (text = args_next(plan->args, OPT_SECRET, &cursor));)
        if (strncmp(text, secret, len) == 0 && text[len] == '@')
            return true;
    return json_object_get(json_object_get(profile, "secrets"), secret) != NULL;
}

static bool is_stored(const json_t *stored, const char *secret)
{
    for (size_t i = 0; i < json_array_size(stored); i++)
        if (field_is(json_array_get(stored, i), "name", secret))
            return true;
    return false;
}

/* As a subscription's token is. */
static bool is_for_one_api(const json_t *spec)
{
    return json_object_get(spec, "url") != NULL;
}

static bool suits(const struct login *login, const json_t *spec)
{
    return !login->is_redirected || !is_for_one_api(spec);
}

static int take(struct login *out, const json_t *spec, enum login_source source)
{
    out->spec = spec;
    out->secret = field_text(spec, "secret");
    out->source = source;
    return 0;
}

static int refuse_none(const json_t *row, const struct login *login, struct err *e)
{
    AUTO_BUF struct buf names = {.max = KIB(4)};
    size_t i;
    const json_t *spec;
    json_array_foreach (json_object_get(row, "logins"), i, spec) {
        AUTO_FREE char *item = mem_format(" %s", field_text(spec, "secret"));
        if (suits(login, spec) && !text_list_has(buf_slice(&names), ',', item))
            buf_printf(&names, ",%s", item);
    }
    const char *list = names.len ? buf_str(&names) + 1 : " its variables";
    if (login->is_redirected) {
        err_set(e, &ERR_NO_SECRET,
                "there is no key for %s, and a subscription's token goes only to its provider",
                login->endpoint.host.text);
        return err_remedy(e, "Unset %s, or set one of%s.", field_text(row, "url_variable"), list);
    }
    err_set(e, &ERR_NO_SECRET, "there is no key or login for %s", field_text(row, "program"));
    return err_remedy(e, "%s, or set one of%s.", advice(row), list);
}

static int choose(struct conn *conn, const json_t *row, const json_t *profile,
                  const struct new_box *plan, struct login *out, struct err *e)
{
    const json_t *logins = json_object_get(row, "logins"), *spec;
    size_t i;
    json_array_foreach (logins, i, spec)
        if (suits(out, spec) && policy_names(plan, profile, field_text(spec, "secret")))
            return take(out, spec, FROM_POLICY);
    json_array_foreach (logins, i, spec) {
        if (!suits(out, spec))
            continue;
        if (variable_or(field_text(spec, "secret"), NULL))
            return take(out, spec, FROM_VARIABLE);
        if (login_file_read(json_object_get(spec, "file"), &out->file, e) < 0)
            return err_remedy(e, "%s again.", advice(row));
        if (out->file.value)
            return take(out, spec, FROM_FILE);
        login_file_free(&out->file);
    }
    AUTO_BUF struct buf url = api_url("/v1/secrets");
    AUTO_JSON json_t *stored = api_list(conn, &url, e);
    json_array_foreach (logins, i, spec)
        if (suits(out, spec) && is_stored(stored, field_text(spec, "secret")))
            return take(out, spec, FROM_STORE);
    return stored ? refuse_none(row, out, e) : -1;
}

/* Whichever login is used, the file of another would give that one away. */
static int check_files_are_out_of_sight(const json_t *row, const struct new_box *plan,
                                        struct err *e)
{
    size_t i;
    const json_t *spec;
    json_array_foreach (json_object_get(row, "logins"), i, spec) {
        AUTO_LOGIN_FILE struct login_file file = {0};
        login_file_read(json_object_get(spec, "file"), &file, &(struct err){0});
        AUTO_FREE char *real = file.value ? realpath(file.path, NULL) : NULL;
        if (!real)
            continue;
        const struct grant *grant = grants_showing(&plan->grants, real);
        const char *through = grant                               ? grant->place.target
                              : text_path_is_within(real, "/usr") ? "/usr"
                              : text_path_is_within(real, plan->project.directory) ? "the project"
                                                                                   : NULL;
        if (through) {
            err_set(e, &ERR_FORBIDDEN, "the box would see your login in %s, through %s", file.path,
                    through);
            return err_remedy(e, "Give the box less, or move the agent's settings out of there.");
        }
    }
    return 0;
}

static bool has_expired(const struct login *login)
{
    return login->file.expires_ms && login->file.expires_ms <= clock_wall_ms();
}

static int set_expired(const struct login *login, const json_t *row, struct err *e)
{
    err_set(e, &ERR_NO_SECRET, "the login in %s expired at %s", login->file.path,
            clock_format(login->file.expires_ms).text);
    return err_remedy(e, "%s, which renews it, and then try again.", advice(row));
}

static json_t *list_at(json_t **list)
{
    return *list ? *list : (*list = json_array());
}

static json_t *secret_values_of(const struct login *login, json_t *value)
{
    return json_pack("{s:{s:O}}", login->secret, "value", value);
}

/* Being private shuts out the rules for wider hosts, so that @public does not open every path to
 * the token. A ceiling that names only the provider would refuse that. */
static void add_own_rules(const struct login *login, struct new_box *plan)
{
    size_t i;
    const json_t *given;
    json_array_foreach (json_object_get(login->spec, "allow"), i, given) {
        json_t *rule = json_deep_copy(given);
        if (json_object_get(rule, "paths") && !json_object_get(rule, "to") &&
            !ceiling_of(plan->policy.manifest))
            json_object_set_new(rule, "private", json_true());
        json_array_append_new(plan->policy.allow, rule);
    }
}

static void bind(const json_t *row, const struct login *login, struct new_box *plan)
{
    const struct endpoint *to = &login->endpoint;
    json_t *allow = list_at(&plan->policy.allow);
    /* The caller named it, so it may be on their own network, as a package mirror may. */
    if (login->is_redirected || !to->has_tls)
        json_array_append_new(allow,
                              json_pack("{s:s,s:i,s:b}", "host", host_format(&to->host, 0).text,
                                        "port", to->port, "private", true));
    if (is_for_one_api(login->spec))
        add_own_rules(login, plan);
    else if (!login->is_redirected)
        json_array_extend(allow, json_object_get(row, "allow"));
    if (login->source == FROM_POLICY)
        return;
    json_array_append_new(list_at(&plan->policy.secrets),
                          json_pack("{s:s,s:[s],s:o*}", "name", login->secret, "hosts",
                                    host_format(&to->host, to->port).text, "plain_http",
                                    to->has_tls ? NULL : json_true()));
    /* An empty variable was passed over, and must not be taken for the source now. */
    if (login->source != FROM_VARIABLE)
        unsetenv(login->secret);
    if (login->source == FROM_FILE)
        json_object_set_new(plan->request, "secret_values",
                            secret_values_of(login, login->file.value));
}

int login_add(struct conn *conn, const json_t *row, const json_t *profile, struct new_box *plan,
              struct login *out, struct err *e)
{
    if (find_endpoint(row, out, e) < 0 || check_files_are_out_of_sight(row, plan, e) < 0 ||
        choose(conn, row, profile, plan, out, e) < 0)
        return -1;
    if (has_expired(out))
        return set_expired(out, row, e);
    const char *own = json_text_at(out->spec, "url", NULL);
    if (own && endpoint_parse(own, "url", &out->endpoint, e) < 0)
        return -1;
    bind(row, out, plan);
    json_t *env = field_object(plan->request, "env");
    json_object_update_missing(env, out->file.env);
    if (out->is_redirected)
        json_object_set_new(env, field_text(row, "url_variable"), json_string(out->endpoint.url));
    return 0;
}

static bool may_ask_anything(const struct endpoint *to, const json_t *revision)
{
    struct policy *policy = policy_load(revision, &(struct err){0});
    struct route_grant route;
    struct denial denial;
    bool is_open = policy && policy_connect(policy, &to->host, to->port, &route, &denial) &&
                   !route.restricts_requests;
    policy_free(policy);
    return is_open;
}

void login_announce(const struct login *login, const struct new_box *plan)
{
    static const char *const sources[] = {
        [FROM_POLICY] = "the secret ",
        [FROM_VARIABLE] = "your ",
        [FROM_FILE] = "the login in ",
        [FROM_STORE] = "the stored secret ",
    };
    print_note("using %s%s for %s; the box has only a placeholder", sources[login->source],
               login->source == FROM_FILE ? login->file.path : login->secret,
               login->endpoint.host.text);
    if (is_for_one_api(login->spec) && may_ask_anything(&login->endpoint, plan->policy.revision))
        print_note("warning: a rule opens all of %s, where the box can do all that your login can",
                   login->endpoint.host.text);
    int64_t left = login->file.expires_ms - clock_wall_ms();
    if (login->file.expires_ms && left < SOON_MS)
        print_note("warning: it expires in %d minutes; if the agent renews it outside hutch, the "
                   "box follows",
                   (int)(left / SECONDS(60)));
}

void login_follow(struct conn *conn, const char *box, struct login *login)
{
    AUTO_LOGIN_FILE struct login_file now = {0};
    struct err e; /* the file may be half written, and the next turn tries again */
    if (login->source != FROM_FILE ||
        login_file_read(json_object_get(login->spec, "file"), &now, &e) < 0 || !now.value ||
        json_equal(now.value, login->file.value))
        return;
    AUTO_BUF struct buf url = api_box_url(box, "/allow");
    AUTO_JSON json_t *body =
        json_pack("{s:o}", "secret_values", secret_values_of(login, now.value));
    AUTO_JSON json_t *answer = api_call(conn, API_POST, &url, body, &e);
    if (!answer)
        return;
    login_file_free(&login->file);
    login->file = now;
    now = (struct login_file){0};
}

void login_note_expiry(const struct login *login, const json_t *row)
{
    struct err e;
    if (!has_expired(login))
        return;
    set_expired(login, row, &e);
    print_error(&e);
}
