#include "base/mem.h"
#include "base/text.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/explanation.h"
#include "cli/fields.h"
#include "cli/local_policy.h"
#include "cli/print.h"

#include <inttypes.h>
#include <string.h>

enum { EXIT_DENIED = 1 };

#define POLICY_OPTIONS                                                                             \
    (OPTION(OPT_POLICY) | OPTION(OPT_PROFILE) | OPTION(OPT_ALLOW) | OPTION(OPT_SECRET))

/* Only the host is quoted back: the rest of a URL may hold a password or a token. */
static int refuse_url(const char *text, struct err *e)
{
    const char *scheme_end = strstr(text, "://");
    struct slice place = slice_str(scheme_end ? scheme_end + 3 : text), user;
    place.len = strcspn((const char *)place.ptr, "/?#");
    while (memchr(place.ptr, '@', place.len))
        slice_split(&place, '@', &user);
    bool needs_port = text_starts_with(text, "http://") && !memchr(place.ptr, ':', place.len);
    err_set(e, &ERR_USAGE, "`hutch policy explain` takes HOST or HOST:PORT, not a URL");
    return err_remedy(e, "Write %.*s%s, and give the path with --path.",
                      (int)min_u64(place.len, HOST_MAX), (const char *)place.ptr,
                      needs_port ? ":80" : "");
}

static int read_question(const struct args *args, struct question *out, struct err *e)
{
    const char *place = args->operands[0], *address = args_text(args, OPT_ADDRESS);
    if (strchr(place, '/'))
        return refuse_url(place, e);
    if (address && !address_parse(slice_str(address), &out->address)) {
        err_set(e, &ERR_INVALID, "--address: '%.100s' is not an IP address", address);
        return err_remedy(e, "Write one such as 192.0.2.1 or 2001:db8::1.");
    }
    const char *method = args_text(args, OPT_METHOD), *path = args_text(args, OPT_PATH);
    if (path && *path != '/') {
        err_set(e, &ERR_INVALID, "--path does not start with a slash");
        return err_remedy(e, "Write it as a request has it, such as /v1/items.");
    }
    if (method || path) {
        out->method = method ? method : "GET";
        out->path = path ? path : "/";
    }
    return host_parse_with_port(slice_str(place), &out->host, &out->port, e);
}

static json_t *find_revision(const struct args *args, struct conn *conn, struct err *e)
{
    const char *box = args_text(args, OPT_BOX);
    for (size_t i = 0; box && i < args->option_count; i++) {
        enum option_id id = args->options[i].id;
        if (POLICY_OPTIONS & OPTION(id)) {
            err_set(e, &ERR_USAGE, "--box has its own policy, so %s has no place",
                    OPTIONS[id].name);
            err_remedy(e, "Ask about the box, or about the options, one at a time.");
            return NULL;
        }
    }
    if (box) {
        AUTO_JSON json_t *answer = api_box_call(conn, API_GET, box, "/policy", e);
        return answer ? json_incref(field_object(answer, "policy")) : NULL;
    }
    AUTO_LOCAL_POLICY struct local_policy policy = {0};
    if (local_policy_read(&policy, args, e) < 0 || local_policy_compile(&policy, NULL, e) < 0)
        return NULL;
    return json_incref(policy.revision);
}

static void print_row(const char *label, const char *text)
{
    if (!*text)
        return;
    print_text(stdout, STYLE_BOLD, "  %-9s", label);
    print_line(" %s", text);
}

static void print_secret(const json_t *secret)
{
    AUTO_FREE char *text =
        field_is(secret, "as", "placeholder")
            ? mem_format("%s, in place of its placeholder", field_text(secret, "name"))
            : mem_format("%s, as %s %s", field_text(secret, "name"), field_text(secret, "as"),
                         field_text(secret, "key"));
    print_row("secret", text);
}

static struct unit_text size_or_any(const json_t *cap, const char *key)
{
    return json_is_null(json_object_get(cap, key))
               ? (struct unit_text){"any amount"}
               : units_size((uint64_t)json_integer_at(cap, key));
}

static void print_route(const json_t *answer, const struct question *question)
{
    print_row("goes to", field_text(answer, "to"));
    print_row("tls", field_is(answer, "tls", "opened") ? "opened by the gate" : "left untouched");
    if (field_is_true(answer, "restricts_requests") && !question->method)
        print_row("requests", "only some; ask about one with --method and --path");
    if (field_is_true(answer, "identity"))
        print_row("identity", "attached to each request");
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(answer, "secrets"), i, item)
        print_secret(item);
    json_array_foreach (json_object_get(answer, "caps"), i, item) {
        AUTO_FREE char *text =
            mem_format("%s up and %s down, for %s", size_or_any(item, "max_upload").text,
                       size_or_any(item, "max_download").text, field_text(item, "key"));
        print_row("cap", text);
    }
}

static void print_answer(const json_t *answer, const struct question *question)
{
    const json_t *denial = json_object_get(answer, "denial");
    bool allowed = field_is_true(answer, "allowed");
    print_text(stdout, allowed ? STYLE_GOOD : STYLE_BAD, allowed ? "allowed: " : "denied: ");
    if (question->method)
        print_text(stdout, STYLE_PLAIN, "%s %s on ", question->method, question->path);
    print_text(stdout, STYLE_PLAIN, "%s", question->host.text);
    if (json_integer_at(answer, "port"))
        printf(":%" PRId64, json_integer_at(answer, "port"));
    putchar('\n');
    print_row("because", field_text(denial, "message"));
    print_row(allowed ? "rule" : "closest", field_text(answer, "rule"));
    print_row("from", field_text(answer, "origin"));
    AUTO_BUF struct buf ports = {.max = KIB(1)};
    field_put_list(&ports, json_object_get(answer, "ports"));
    print_row("ports", buf_str(&ports));
    print_row("grant", field_text(denial, "grant"));
    if (allowed)
        print_route(answer, question);
}

static int explain(const struct args *args, struct conn *conn, struct err *e)
{
    struct question question = {0};
    if (read_question(args, &question, e) < 0)
        return -1;
    AUTO_JSON json_t *revision = find_revision(args, conn, e);
    AUTO_JSON json_t *answer = revision ? explanation_make(revision, &question, e) : NULL;
    if (!answer)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(answer);
    else
        print_answer(answer, &question);
    return field_is_true(answer, "allowed") ? 0 : EXIT_DENIED;
}

const struct command COMMAND_POLICY_EXPLAIN = {
    .name = "policy explain",
    .usage = "HOST[:PORT] [OPTIONS]",
    .summary = "Say whether a destination is allowed, and by which rule",
    .details =
        "It decides as the gate does, but resolves and dials nothing. It exits with 0 if the\n"
        "destination is allowed, and with 1 if it is denied.",
    .examples =
        "hutch policy explain api.example.com --policy policy.yaml --profile reviewer\n"
        "hutch policy explain api.example.com:443 --box work --method POST --path /v1/items\n"
        "hutch policy explain wiki.example.com --allow @public --address 10.0.0.7",
    .options = POLICY_OPTIONS | OPTION(OPT_BOX) | OPTION(OPT_METHOD) | OPTION(OPT_PATH) |
               OPTION(OPT_ADDRESS) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = explain,
};
