#include "cli/access/new_key.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"

#include <inttypes.h>
#include <string.h>

enum { DAYS_IN_FORCE = 30, MAX_BOXES = 1000, RATE = 10000 };

/* Every address is set, so that nothing falls back to the hosted service. */
static json_t *e2b_variables(const json_t *listener, const char *digits)
{
    const char *url = field_text(listener, "url");
    return json_pack("{s:s+,s:s,s:s,s:s,s:o}", "E2B_API_KEY", "e2b_", digits, "E2B_API_URL", url,
                     "E2B_SANDBOX_URL", url, "E2B_VOLUME_API_URL", url, "E2B_DOMAIN",
                     json_sprintf("localhost:%" PRId64, json_integer_at(listener, "port")));
}

static json_t *daytona_variables(const json_t *listener, const char *digits)
{
    const char *url = field_text(listener, "url");
    /* Version 2 of the Python SDK reads only the last two, and would turn to the hosted service. */
    return json_pack("{s:s+,s:s,s:s+,s:s+,s:s+}", "DAYTONA_API_KEY", "hutch_", digits,
                     "DAYTONA_TARGET", "local", "DAYTONA_API_URL", url, "/daytona",
                     "DAYTONA_V0_API_URL", url, "/daytona", "DAYTONA_V2_API_URL", url,
                     "/daytona/v2");
}

static int print_environment(const struct args *args, struct conn *conn, struct err *e)
{
    const char *sdk = args->operands[0];
    bool is_e2b = strcmp(sdk, "e2b") == 0;
    if (!is_e2b && strcmp(sdk, "daytona") != 0)
        return args_misused(args, e, "unknown SDK '%.100s'", sdk);
    AUTO_JSON json_t *key = new_key_create(
        args,
        json_pack("{s:b,s:s+,s:i,s:i,s:i}", "local", true, "name", "env-", sdk, "expires",
                  DAYS_IN_FORCE * 24 * 3600, "max_boxes", MAX_BOXES, "rate", RATE),
        conn, e);
    AUTO_BUF struct buf url = api_url("/v1/listener");
    AUTO_JSON json_t *listener = key ? api_call(conn, API_POST, &url, NULL, e) : NULL;
    const char *digits = strchr(field_text(key, "key"), '_');
    if (!listener)
        return -1;
    AUTO_JSON json_t *variables =
        (is_e2b ? e2b_variables : daytona_variables)(listener, digits ? digits + 1 : "");
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        /* A shell evaluates this, and the daemon is trusted less than we are. */
        if (strchr(json_string_value(value), '\''))
            return err_set(e, &ERR_INTERNAL, "the daemon's answer made no sense");
        if (!args_has(args, OPT_JSON))
            print_line("export %s='%s'", name, json_string_value(value));
    }
    if (args_has(args, OPT_JSON))
        print_json(variables);
    return 0;
}

const struct command COMMAND_ENV = {
    .name = "env",
    .usage = "e2b|daytona [OPTIONS]",
    .summary = "Print the variables that point the E2B or Daytona SDKs at hutch",
    .details =
        "It opens a listener on loopback and makes a key of yours, for 30 days. Unlike the hosted\n"
        "services, its boxes reach nothing but what --allow or --profile gives them here.",
    .examples = "eval \"$(hutch env e2b)\"\n"
                "eval \"$(hutch env e2b --allow @pip --secret OPENAI_API_KEY@api.openai.com)\"\n"
                "eval \"$(hutch env daytona --profile analyst)\"",
    .options = KEY_OPTIONS,
    .min_operands = 1,
    .max_operands = 1,
    .run = print_environment,
};
