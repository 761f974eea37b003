/* From the options and the policy to a request for a box. */
#include "cli/new_box.h"

#include "cli/access/remote.h"
#include "cli/budgets/budgets.h"
#include "cli/fields.h"
#include "cli/mirrors/mirrors.h"
#include "cli/new_process.h"
#include "cli/out_dir.h"
#include "cli/print.h"
#include "cli/secrets.h"
#include "cli/toolchain/toolchain.h"
#include "cli/tools/servers.h"
#include "cli/upstream.h"
#include "policy/compile.h"

#include <string.h>

/* The launcher's own rules. A limit that was not given gets a stand-in that meets them. */
static int check_spec(const struct args *args, const struct grants *grants, struct err *e)
{
    struct launch_spec spec = {
        .id = "000000000000",
        .deadline = 1,
        .limits = {.millicpus = args_number(args, OPT_CPUS, 1000),
                   .memory = args_number(args, OPT_MEMORY, GIB(16384)),
                   .disk = args_number(args, OPT_DISK, MIB(8)),
                   .pids = args_number(args, OPT_PIDS, 1024),
                   .disk_in_memory = args_has(args, OPT_DISK_IN_MEMORY)},
        .grant_count = grants->count,
    };
    for (size_t i = 0; i < grants->count; i++)
        spec.grants[i] = grants->items[i].place;
    return launch_spec_check(&spec, e);
}

json_t *new_box_limits(const struct args *args)
{
    json_t *limits = json_object();
    for (size_t i = 0; i < args->option_count; i++) {
        const struct given_option *given = &args->options[i];
        const char *key = OPTIONS[given->id].name + 2;
        if (given->id == OPT_MEMORY || given->id == OPT_DISK || given->id == OPT_PIDS)
            json_object_set_new(limits, key, json_integer((json_int_t)given->number));
        else if (given->id == OPT_CPUS)
            json_object_set_new(limits, key, json_real((double)given->number / 1000));
        else if (given->id == OPT_TTL)
            json_object_set_new(limits, key, json_duration(given->number));
        else if (given->id == OPT_DISK_IN_MEMORY)
            json_object_set_new(limits, "disk_in_memory", json_true());
    }
    return limits;
}

json_t *new_box_labels(const struct args *args)
{
    json_t *labels = json_object();
    size_t cursor = 0;
    for (const char *text; (text = args_next(args, OPT_LABEL, &cursor));) {
        size_t key_len = strcspn(text, "=");
        AUTO_FREE char *key = slice_dup(slice_of(text, key_len));
        json_object_set_new(labels, key, json_string(text + key_len + 1));
    }
    return labels;
}

static json_t *ruled_limits(const struct local_policy *policy)
{
    return json_object_get(json_object_get(policy->revision, "box"), "limits");
}

/* The daemon knows only create's default, so another is sent as what the policy made of it. */
static void put_default_ttl(struct new_box *plan)
{
    const struct local_policy *policy = &plan->policy;
    json_t *limits = field_object(plan->request, "limits");
    if (!policy->default_ttl_seconds || json_object_get(limits, "ttl"))
        return;
    json_t *ruled = ruled_limits(policy);
    json_object_set_new(limits, "ttl",
                        ruled ? json_incref(json_object_get(ruled, "ttl"))
                              : json_integer(policy->default_ttl_seconds));
}

/* A box that can write a policy chooses the next box's grants, and commands that the host runs. */
static int check_policy_is_out_of_reach(const struct new_box *plan, struct err *e)
{
    const struct local_policy *policy = &plan->policy;
    const struct grant *grant =
        policy->manifest ? grants_steering(&plan->grants, policy->manifest_path) : NULL;
    if (grant) {
        err_set(e, &ERR_FORBIDDEN, "the box could change the manifest through %s",
                grant->place.target);
        return err_remedy(e,
                          "Keep the manifest in HUTCH_HOME itself, or make the mount read-only.");
    }
    grant = policy->file ? grants_steering(&plan->grants, policy->file_path) : NULL;
    if (grant)
        print_note("warning: the box can change %s through %s; read it before you use it again",
                   policy->file_path, grant->place.target);
    return 0;
}

static void distrust_what_it_may_write(const struct new_box *plan)
{
    if (plan->out_path)
        mirrors_distrust(plan->out_path);
    for (size_t i = 0; i < plan->grants.count; i++)
        if (plan->grants.items[i].place.writable)
            mirrors_distrust(plan->grants.items[i].source);
}

static int refuse_what_is_local(const struct args *args, struct err *e)
{
    static const enum option_id local[] = {OPT_MOUNT, OPT_TOOLCHAIN, OPT_POLICY, OPT_CA,
                                           OPT_MCP_CONFIG};
    for (size_t i = 0; remote_is_chosen() && i < ARRAY_LEN(local); i++) {
        if (args_has(args, local[i])) {
            err_set(e, &ERR_UNSUPPORTED, "%s does not work with a remote daemon",
                    OPTIONS[local[i]].name);
            return err_remedy(e, "Copy files with --in, --project or `hutch cp`; the key's profile "
                                 "decides the rest.");
        }
    }
    return 0;
}

/* The daemon has the policy, and only the values of our own secrets are for us to give. */
static int ask_remote_policy(const struct args *args, json_t *request, struct err *e)
{
    json_object_set_new(request, "allow", args_array(args, OPT_ALLOW));
    json_object_set_new(request, "secrets", args_array(args, OPT_SECRET));
    return secrets_supply_flags(args, request, e);
}

static int apply_policy(const struct args *args, struct new_box *plan, struct err *e)
{
    struct local_policy *policy = &plan->policy;
    if (remote_is_chosen())
        return ask_remote_policy(args, plan->request, e);
    distrust_what_it_may_write(plan);
    const char *config = args_text(args, OPT_MCP_CONFIG);
    if (args_count(args, OPT_MCP_CONFIG) > 1)
        return args_misused(args, e, "--mcp-config is given more than once");
    if ((config && servers_read_config(config, plan->request, e) < 0) ||
        local_policy_read(policy, args, e) < 0 || check_policy_is_out_of_reach(plan, e) < 0 ||
        (plan->amend && plan->amend(plan, plan->context, e) < 0) ||
        ((config || !local_policy_is_empty(policy)) &&
         local_policy_compile(policy, plan->request, e) < 0))
        return -1;
    put_default_ttl(plan);
    local_policy_put(policy, plan->request);
    bool goes_out = json_array_size(json_object_get(policy->revision, "rules")) > 0 ||
                    json_object_get(policy->revision, "servers");
    if ((goes_out || args_has(args, OPT_CA)) && upstream_put(args, plan->request, e) < 0)
        return -1;
    if (servers_supply(policy, &plan->grants, plan->request, e) < 0)
        return -1;
    return secrets_supply(policy, &plan->grants, plan->request, &plan->minters, e);
}

int new_box_prepare(const struct args *args, struct new_box *out, struct err *e)
{
    out->args = args;
    out->uploads_inputs = remote_is_chosen() && args_has(args, OPT_IN);
    if (refuse_what_is_local(args, e) < 0 || grants_open(args, &out->grants, e) < 0 ||
        check_spec(args, &out->grants, e) < 0)
        return -1;
    if (args_has(args, OPT_OUT) && !(out->out_path = out_dir_check(args_text(args, OPT_OUT), e)))
        return -1;
    out->request = json_pack("{s:o,s:o,s:b,s:b}", "limits", new_box_limits(args), "labels",
                             new_box_labels(args), "root", args_has(args, OPT_ROOT), "keep_out",
                             out->out_path != NULL);
    static const enum option_id same_name[] = {OPT_IMAGE, OPT_ISOLATION, OPT_PROFILE,
                                               OPT_NAME,  OPT_SESSION,   OPT_WORKFLOW};
    for (size_t i = 0; i < ARRAY_LEN(same_name); i++)
        if (args_has(args, same_name[i]))
            json_object_set_new(out->request, OPTIONS[same_name[i]].name + 2,
                                json_string(args_text(args, same_name[i])));
    if (args_has(args, OPT_ON_BEHALF_OF))
        json_object_set_new(out->request, "on_behalf_of",
                            json_string(args_text(args, OPT_ON_BEHALF_OF)));
    if (args_has(args, OPT_FILES_ONLY))
        json_object_set_new(out->request, "files_only", json_true());
    if (args_has(args, OPT_EMULATE))
        json_object_set_new(out->request, "emulate", json_true());
    if (args_has(args, OPT_PERSISTENT))
        json_object_set_new(out->request, "persistent", json_true());
    if (args_has(args, OPT_IDLE))
        json_object_set_new(out->request, "idle", json_duration(args_number(args, OPT_IDLE, 0)));
    if (args_has(args, OPT_RECORD_CHANGES) || args_has(args, OPT_RECORD_READS))
        json_object_set_new(out->request, "record",
                            json_pack("{s:o*,s:o*}", "changes",
                                      args_array(args, OPT_RECORD_CHANGES), "reads",
                                      args_array(args, OPT_RECORD_READS)));
    budget_add_option(out->request, args);
    new_process_add_env(out->request, args);
    if (toolchain_add(args, &out->grants, out->request, e) < 0 ||
        check_spec(args, &out->grants, e) < 0 ||
        project_prepare(args, &out->grants, &out->project, e) < 0 || apply_policy(args, out, e) < 0)
        return -1;
    int64_t ruled_disk = json_integer_at(ruled_limits(&out->policy), "disk");
    out->project.disk =
        ruled_disk ? (uint64_t)ruled_disk : args_number(args, OPT_DISK, POLICY_DEFAULT_DISK);
    return 0;
}
