#include "cli/new_box.h"

#include "base/fd.h"
#include "base/random.h"
#include "cli/access/remote.h"
#include "cli/api.h"
#include "cli/budgets/budgets.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/image/obtain.h"
#include "cli/inputs.h"
#include "cli/kernel.h"
#include "cli/mirrors/mirrors.h"
#include "cli/new_process.h"
#include "cli/out_dir.h"
#include "cli/out_record.h"
#include "cli/print.h"
#include "cli/secrets.h"
#include "cli/toolchain/toolchain.h"
#include "cli/tools/servers.h"
#include "cli/upstream.h"

#include <stdlib.h>
#include <string.h>

static const uint64_t DEFAULT_DISK = GIB(16);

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
    int64_t ruled_disk = field_number(ruled_limits(&out->policy), "disk");
    out->project.disk =
        ruled_disk ? (uint64_t)ruled_disk : args_number(args, OPT_DISK, DEFAULT_DISK);
    return 0;
}

static json_t *try_create(struct conn *conn, struct new_box *plan, const char *key_header,
                          struct err *e)
{
    /* Connecting comes first, since that is what starts the launcher. */
    if (conn_open(conn, e) < 0)
        return NULL;
    bool mounts = plan->grants.count && !plan->uploads_inputs;
    AUTO_FD int handles_fd = mounts ? grants_register(&plan->grants, plan->request, e) : -1;
    if ((mounts && handles_fd < 0) ||
        (plan->uploads_inputs && inputs_upload(conn, &plan->grants, plan->request, e) < 0) ||
        minters_register(&plan->minters, plan->request, e) < 0)
        return NULL;
    AUTO_BUF struct buf url = api_url("/v1/boxes");
    AUTO_BUF struct buf body = {.max = SIZE_MAX / 2};
    json_write(&body, plan->request);
    const struct request request = {.method = "POST",
                                    .url = &url,
                                    .header = key_header,
                                    .content_type = "application/json",
                                    .body = buf_slice(&body)};
    if (conn_request(conn, &request, e) == 0)
        return conn_read_json(conn, e);
    /* The request may have gone to a newer daemon than the offers did. */
    if (e->kind == &ERR_FORBIDDEN && mounts && grants_have_lapsed(handles_fd))
        err_set(e, &ERR_DAEMON_LOST, "the daemon restarted before it had mounted the box's files");
    return NULL;
}

static int obtain_image(struct conn *conn, const struct new_box *plan, struct err *e)
{
    const char *ruled = json_text_at(json_object_get(plan->policy.revision, "box"), "image", NULL);
    const struct image_wish wish = {.name = json_text_at(plan->request, "image", ruled),
                                    .args = plan->args};
    return wish.name ? image_obtain(conn, &wish, e) : -1;
}

static json_t *create_as_asked(struct conn *conn, struct new_box *plan, struct err *e)
{
    char key[33];
    random_hex(key, sizeof key);
    AUTO_FREE char *key_header = mem_format("Idempotency-Key: %s", key);
    struct retry retry = {0};
    json_t *box;
    for (bool obtained = false, prepared = false; !(box = try_create(conn, plan, key_header, e));) {
        if (e->kind == &ERR_NEEDS_UPLOAD && !plan->uploads_inputs) {
            plan->uploads_inputs = true;
            continue;
        }
        if (e->kind == &ERR_NO_KERNEL && !prepared && !remote_is_chosen()) {
            prepared = true;
            if (kernel_prepare_first(e) < 0)
                return NULL;
            continue;
        }
        bool lacks_image = e->kind == &ERR_NO_IMAGE && !obtained && !remote_is_chosen();
        if (lacks_image ? obtain_image(conn, plan, e) < 0 : !retry_allows(&retry, e))
            return NULL;
        obtained = obtained || lacks_image;
    }
    /* The box may date from an earlier connection. If it has ended, its result will say why. */
    if (retry.failures && field_is_true(box, "ephemeral"))
        api_box_do(conn, API_POST, field_text(box, "id"), "/hold", &(struct err){0});
    return box;
}

static json_t *create(struct conn *conn, struct new_box *plan, struct err *e)
{
    json_t *box = create_as_asked(conn, plan, e);
    if (box || !plan->memory_may_give_way || e->kind != &ERR_UNSUPPORTED ||
        json_object_del(json_object_get(plan->request, "limits"), "memory") < 0)
        return box;
    return create_as_asked(conn, plan, e);
}

/* An upload does not outlive the daemon that took it, so it may have to be repeated. */
static json_t *create_with_project(struct conn *conn, struct new_box *plan, struct err *e)
{
    json_t *box = NULL;
    for (int tries = 0; !box && (tries == 0 || (tries < 3 && e->kind == &ERR_NO_PROJECT));
         tries++) {
        if (project_upload(conn, &plan->project, plan->request, e) == 0)
            box = create(conn, plan, e);
        project_conclude(&plan->project, box);
    }
    return box;
}

json_t *new_box_create(struct conn *conn, struct new_box *plan, struct err *e)
{
    json_t *box = (plan->project.directory ? create_with_project : create)(conn, plan, e);
    if (!box)
        inputs_withdraw(plan->request);
    size_t i;
    json_t *warning;
    json_array_foreach (json_object_get(box, "warnings"), i, warning)
        if (json_is_string(warning) && !plan->quiet)
            print_note("warning: %s", json_string_value(warning));
    return box;
}

static int announce(const json_t *box, bool json, struct err *e)
{
    if (json)
        print_json(box);
    else
        print_line("%s", field_text(box, "id"));
    return print_flush(e);
}

int new_box_create_detached(struct conn *conn, struct new_box *plan, bool json, struct err *e)
{
    AUTO_JSON json_t *box = new_box_create(conn, plan, e);
    if (!box)
        return -1;
    const char *id = field_text(box, "id");
    if ((plan->out_path && out_record_save(conn, id, plan->out_path, e) < 0) ||
        announce(box, json, e) < 0) {
        api_box_do(conn, API_DELETE, id, "", &(struct err){0});
        return -1;
    }
    return 0;
}

void new_box_free(struct new_box *plan)
{
    json_decref(plan->request);
    grants_close(&plan->grants);
    minters_close(&plan->minters);
    local_policy_free(&plan->policy);
    project_free(&plan->project);
    free(plan->out_path);
}
