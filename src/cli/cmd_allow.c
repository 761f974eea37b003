#include "base/mem.h"
#include "cli/access/remote.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/mirrors/mirrors.h"
#include "cli/print.h"
#include "cli/secrets.h"
#include "cli/upstream.h"

#include <string.h>

static int take_changes(const struct args *args, enum option_id secret_option,
                        struct local_policy *out, struct err *e)
{
    out->secrets = args_array(args, secret_option);
    if (args->operand_count == 1 && !out->secrets)
        return args_misused(args, e, "`hutch %s` needs a rule or a --secret", args->command->name);
    out->allow = args->operand_count > 1 ? json_array() : NULL;
    for (size_t i = 1; i < args->operand_count; i++)
        json_array_append_new(out->allow, json_lossy(slice_str(args->operands[i])));
    return 0;
}

static void print_new_warnings(const json_t *before, const json_t *after)
{
    const json_t *old = json_object_get(before, "warnings");
    size_t i;
    json_t *warning;
    json_array_foreach (json_object_get(after, "warnings"), i, warning) {
        bool is_new = json_is_string(warning);
        for (size_t n = 0; is_new && n < json_array_size(old); n++)
            is_new = !json_equal(warning, json_array_get(old, n));
        if (is_new)
            print_note("warning: %s", json_string_value(warning));
    }
}

/* Before the box is looked up, so that a bad rule starts no daemon. */
static int check_rules(const struct local_policy *changes, struct err *e)
{
    AUTO_JSON json_t *presets =
        policy_presets_wanted(&(struct policy_inputs){.allow = changes->allow}, e);
    return presets ? 0 : -1;
}

static void distrust_writable_mounts(const json_t *box)
{
    size_t i;
    json_t *mount;
    json_array_foreach (json_object_get(box, "mounts"), i, mount)
        if (field_is_true(mount, "writable") && field_text(mount, "source")[0] == '/')
            mirrors_distrust(field_text(mount, "source"));
}

static int allow(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_LOCAL_POLICY struct local_policy changes = {0};
    AUTO_JSON json_t *request = json_object();
    if (take_changes(args, OPT_SECRET, &changes, e) < 0 || check_rules(&changes, e) < 0 ||
        secrets_supply_flags(args, request, e) < 0)
        return -1;
    AUTO_JSON json_t *before = api_box_call(conn, API_GET, args->operands[0], "", e);
    distrust_writable_mounts(before);
    bool is_local = !remote_is_chosen();
    if (!before || (is_local && local_policy_find_mirrors(&changes, e) < 0))
        return -1;
    local_policy_put(&changes, request);
    if (is_local && upstream_put(args, request, e) < 0)
        return -1;
    AUTO_BUF struct buf url = api_box_url(args->operands[0], "/allow");
    AUTO_JSON json_t *box = api_call(conn, API_POST, &url, request, e);
    if (!box)
        return -1;
    print_new_warnings(before, box);
    if (args_has(args, OPT_JSON))
        print_json(box);
    return 0;
}

static int revoke_grants(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_LOCAL_POLICY struct local_policy changes = {0};
    if (take_changes(args, OPT_OLD_SECRET, &changes, e) < 0)
        return -1;
    AUTO_JSON json_t *request = json_object();
    local_policy_put(&changes, request);
    AUTO_BUF struct buf url = api_box_url(args->operands[0], "/revoke");
    AUTO_JSON json_t *box = api_call(conn, API_POST_ONCE, &url, request, e);
    if (!box && e->kind == &ERR_DAEMON_LOST)
        err_remedy(e, "See what is still allowed with `hutch inspect ID`, and try again.");
    if (box && args_has(args, OPT_JSON))
        print_json(box);
    return box ? 0 : -1;
}

const struct command COMMAND_ALLOW = {
    .name = "allow",
    .usage = "ID [RULE...] [OPTIONS]",
    .summary = "Let a running box reach more hosts, or give it a secret",
    .details =
        "The change is in force when this returns, and stays within the manifest's ceiling. A "
        "RULE\n"
        "is as for `hutch run --allow`. A secret that the box has already gets the new value;\n"
        "only commands that start later find a new secret's placeholder in their environment.",
    .examples = "hutch allow work @pip api.example.com db.example.com:5432\n"
                "hutch allow work '{host: api.example.com, methods: [GET], paths: [/v1/**]}'\n"
                "hutch allow work --secret API_TOKEN@api.example.com",
    .options = OPTION(OPT_SECRET) | OPTION(OPT_CA) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = allow,
};

const struct command COMMAND_REVOKE = {
    .name = "revoke",
    .usage = "ID [RULE...] [OPTIONS]",
    .summary = "Take rules or secrets away from a running box",
    .details =
        "When this returns, the connections that they allowed are closed. It fails if a rule\n"
        "matches nothing, or if a wider one would leave it allowed. `hutch inspect` lists them.",
    .examples = "hutch revoke work @pip\n"
                "hutch revoke work --secret API_TOKEN",
    .options = OPTION(OPT_OLD_SECRET) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = revoke_grants,
};
