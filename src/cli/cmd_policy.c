#include "base/home.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/input.h"
#include "cli/local_policy.h"
#include "cli/path.h"
#include "cli/print.h"
#include "policy/document.h"
#include "policy/review.h"

enum { EXIT_WARNED = 1 };

static void print_verdict(const char *name, const json_t *warnings)
{
    size_t i, count = json_array_size(warnings);
    json_t *warning;
    json_array_foreach (warnings, i, warning) {
        print_text(stdout, STYLE_WARN, "warning: ");
        if (*field_text(warning, "profile"))
            print_text(stdout, STYLE_PLAIN, "profile %s: ", field_text(warning, "profile"));
        print_line("%s", field_text(warning, "message"));
    }
    if (count)
        print_line("%s is valid, with %zu warning%s.", name, count, count == 1 ? "" : "s");
    else
        print_line("%s is valid.", name);
}

static int read_documents(const char *path, struct local_policy *policy, struct err *e)
{
    if (path && slice_equals(path_name(path), HOME_MANIFEST)) {
        AUTO_BUF struct buf text = {.max = POLICY_MAX_SIZE};
        if (input_read_file(path, &text, e) == 0)
            policy->manifest = policy_parse(buf_slice(&text), path, DOCUMENT_MANIFEST, e);
        return policy->manifest ? 0 : -1;
    }
    if (local_policy_read_manifest(policy, e) < 0)
        return -1;
    return path ? local_policy_read_file(policy, path, e) : 0;
}

static int check(const struct args *args, struct conn *conn, struct err *e)
{
    (void)conn;
    const char *path = args->operands[0];
    AUTO_LOCAL_POLICY struct local_policy policy = {0};
    if (read_documents(path, &policy, e) < 0)
        return -1;
    if (!path && !policy.manifest)
        return args_misused(args, e, "no FILE is given, and HUTCH_HOME has no manifest to check");
    AUTO_JSON json_t *warnings = policy_check(policy.manifest, policy.file, e);
    if (!warnings)
        return -1;
    AUTO_JSON json_t *report = json_pack("{s:b,s:O}", "valid", true, "warnings", warnings);
    if (args_has(args, OPT_JSON))
        print_json(report);
    else
        print_verdict(path ? path : "The manifest", warnings);
    return json_array_size(warnings) && args_has(args, OPT_STRICT) ? EXIT_WARNED : 0;
}

static int schema(const struct args *args, struct conn *conn, struct err *e)
{
    (void)args, (void)conn;
    AUTO_JSON json_t *document = policy_schema();
    return json_dumpf(document, stdout, JSON_INDENT(2)) < 0 || putchar('\n') < 0 ? print_failed(e)
                                                                                 : 0;
}

static const struct command CHECK = {
    .name = "policy check",
    .usage = "[FILE] [OPTIONS]",
    .summary = "Check a policy file against the manifest, or the manifest itself",
    .details = "It exits with 0 if every profile is valid, and otherwise with 125. It warns of a\n"
               "profile that combines private data, untrusted content and a way out. A FILE\n"
               "named manifest.yaml is checked as a manifest, in place of the one in HUTCH_HOME.",
    .examples = "hutch policy check policy.yaml\n"
                "hutch policy check --strict --json",
    .options = OPTION(OPT_STRICT) | OPTION(OPT_JSON),
    .max_operands = 1,
    .run = check,
};

static const struct command SCHEMA = {
    .name = "policy schema",
    .usage = "[OPTIONS]",
    .summary = "Print the JSON Schema of policy files, for an editor",
    .examples = "hutch policy schema > policy.schema.json",
    .run = schema,
};

const struct command COMMAND_POLICY = {
    .name = "policy",
    .usage = "check|explain|suggest|schema ...",
    .summary = "Check a policy, ask what it allows, or get rules from a box's denials",
    .examples = "hutch policy check policy.yaml\n"
                "hutch policy explain api.example.com:443 --policy policy.yaml\n"
                "hutch policy suggest work",
    .actions = (const struct command *const[]){&CHECK, &COMMAND_POLICY_EXPLAIN,
                                               &COMMAND_POLICY_SUGGEST, &SCHEMA, NULL},
};
