/* Reading a request's members, which policy has no say in. */
#include "daemon/core/box_request.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/fields.h"
#include "daemon/core/image_use.h"
#include "daemon/core/inputs.h"
#include "daemon/core/projects/projects.h"
#include "daemon/core/timeline/footprint.h"
#include "policy/compile.h"

#include <stdio.h>
#include <string.h>

#define KEYS                                                                                       \
    "image isolation emulate files_only policy profile name session workflow labels env root "     \
    "nesting limits budget mounts main servers server_secrets on_behalf_of "                       \
    "end_with_main keep_out ephemeral persistent idle keep_paused pause_at_expiry at_home "        \
    "record replay_of as_built project project_name " GRANTS_KEYS

enum { MAX_LABELS = 64 };

static const struct launch_limits DEFAULT_LIMITS = {
    .millicpus = POLICY_DEFAULT_CPUS * UINT64_C(1000),
    .memory = POLICY_DEFAULT_MEMORY,
    .disk = POLICY_DEFAULT_DISK,
    .pids = POLICY_DEFAULT_PIDS,
};
static const int64_t DEFAULT_TTL = SECONDS(POLICY_DEFAULT_TTL_SECONDS);

static int read_limits(const json_t *given, struct box_request *out, struct err *e)
{
    struct fields f = fields_of(given, "limits.", "cpus memory disk disk_in_memory pids ttl", e);
    struct launch_limits *limits = &out->spec.limits;
    *limits = DEFAULT_LIMITS;
    out->ttl = out->spec.persistent ? 0 : DEFAULT_TTL;
    const json_t *cpus = fields_get(&f, "cpus");
    if (cpus && !(json_number_value(cpus) >= 0.01 && json_number_value(cpus) <= 1024))
        fields_refuse(&f, "cpus", "a number from 0.01 to 1024");
    else if (cpus)
        limits->millicpus = (uint64_t)(json_number_value(cpus) * 2000 + 1) / 2;
    limits->cpus_required = cpus;
    limits->memory_required = fields_get(&f, "memory");
    fields_size(&f, "memory", &limits->memory);
    fields_bool(&f, "disk_in_memory", &limits->disk_in_memory);
    if (limits->disk_in_memory)
        limits->disk = limits->memory / 2;
    fields_size(&f, "disk", &limits->disk);
    fields_uint(&f, "pids", 4, 1000000, &limits->pids);
    fields_duration(&f, "ttl", &out->ttl);
    return fields_finish(&f);
}

static json_t *describe_limits(const struct box_request *request)
{
    const struct launch_limits *limits = &request->spec.limits;
    return json_pack("{s:o,s:I,s:I,s:b,s:I,s:o}", "cpus", json_thousandths(limits->millicpus),
                     "memory", (json_int_t)limits->memory, "disk", (json_int_t)limits->disk,
                     "disk_in_memory", limits->disk_in_memory, "pids", (json_int_t)limits->pids,
                     "ttl", request->ttl ? json_thousandths((uint64_t)request->ttl) : json_null());
}

static int read_mount(const json_t *given, struct launch_grant *out, json_t *described,
                      struct err *e)
{
    struct fields f = fields_of(given, "mounts[].", "grant target source live writable", e);
    const char *handle = NULL, *source = "";
    AUTO_BUF struct buf target = {.max = MIB(2)};
    fields_string(&f, "grant", GRANT_HANDLE_SIZE - 1, &handle);
    fields_string(&f, "source", 4096, &source);
    fields_bytes(&f, "target", fields_get(&f, "target"), &target);
    fields_bool(&f, "live", &out->live);
    fields_bool(&f, "writable", &out->writable);
    if (!handle)
        fields_refuse(&f, "grant", "a handle from the launcher; the API takes no host path");
    if (!slice_to_str(buf_slice(&target), out->target, sizeof out->target))
        fields_refuse(&f, "target", "a path of at most 511 bytes");
    if (fields_finish(&f) < 0)
        return -1;
    snprintf(out->handle, sizeof out->handle, "%s", handle);
    return json_array_append_new(described,
                                 json_pack("{s:s,s:o,s:b,s:b}", "source", source, "target",
                                           json_exact(buf_slice(&target)), "live", out->live,
                                           "writable", out->writable));
}

static json_t *read_labels(struct fields *f)
{
    json_t *labels = (json_t *)fields_object(f, "labels");
    bool valid = json_object_size(labels) <= MAX_LABELS;
    const char *key;
    const json_t *value;
    json_object_foreach (labels, key, value)
        valid = valid && *key && strlen(key) <= 255 && !strchr(key, '=') &&
                json_plain_text(value) && json_string_length(value) <= 1024;
    if (!valid)
        fields_refuse(f, "labels",
                      "at most 64 strings of at most 1024 bytes, with keys of 1 to 255 "
                      "bytes that hold no '='");
    return labels ? json_incref(labels) : json_object();
}

static int read_kind(struct fields *f, struct box_request *out, struct err *e)
{
    const struct tier *usual = backend_usual_tier(out->backend, out->manifest);
    const char *image = NULL, *isolation = usual->name;
    fields_string(f, "image", 255, &image);
    fields_string(f, "isolation", 255, &isolation);
    fields_bool(f, "files_only", &out->files_only);
    fields_bool(f, "emulate", &out->may_emulate);
    fields_bool(f, "root", &out->spec.root);
    fields_bool(f, "nesting", &out->spec.nesting);
    fields_bool(f, "persistent", &out->spec.persistent);
    if (fields_finish(f) < 0 || (json_is_true(fields_get(f, "as_built")) &&
                                 box_request_check_store(out->backend, "built", e) < 0))
        return -1;
    out->wants_strongest = !out->is_derived && strcmp(isolation, "strongest") == 0;
    const struct tier *tier = out->wants_strongest ? usual : tier_find(out->backend, isolation, e);
    if (!tier)
        return -1;
    box_request_set_tier(out, tier, out->may_emulate && tier->walls == WALLS_MICROVM);
    return out->is_derived ? 0 : box_request_resolve_image(out, image, e);
}

static int read_settings(struct fields *f, const char *principal, const json_t *mounts,
                         struct box_request *out)
{
    const char *name = NULL, *session = out->spec.id, *workflow = "default";
    bool ephemeral = false, end_with_main = false;
    fields_name(f, "name", &name);
    fields_string(f, "session", 255, &session);
    fields_string(f, "workflow", 255, &workflow);
    fields_bool(f, "ephemeral", &ephemeral);
    fields_bool(f, "end_with_main", &end_with_main);
    fields_bool(f, "keep_out", &out->keep_out);
    if (end_with_main && !out->has_main)
        fields_refuse(f, "end_with_main", "used with main");
    out->settings = json_pack(
        "{s:s,s:s?,s:s,s:s,s:b,s:s,s:s,s:s,s:o,s:b,s:o,s:O,s:b,s:b,s:o}", "id", out->spec.id,
        "name", name, "image",
        json_text_at(f->object, "image", json_text_at(out->image, "id", "host")), "isolation",
        out->tier->name, "emulated", out->spec.emulated, "session", session, "workflow", workflow,
        "principal", principal, "labels", read_labels(f), "root", out->spec.root, "limits",
        describe_limits(out), "mounts", mounts, "ephemeral", ephemeral, "end_with_main",
        end_with_main, "main", out->has_main ? json_integer(1) : json_null());
    json_object_set_new(out->settings, "nesting", json_boolean(out->spec.nesting));
    backend_note(out->backend, out->settings);
    return fields_finish(f);
}

static void read_pausing(struct fields *f, struct box_request *out)
{
    int64_t keep_paused = 0;
    bool pause_at_expiry = false;
    fields_duration(f, "keep_paused", &keep_paused);
    fields_bool(f, "pause_at_expiry", &pause_at_expiry);
    if (pause_at_expiry && !keep_paused)
        fields_refuse(f, "pause_at_expiry", "used with keep_paused");
    if (keep_paused && !out->ttl)
        fields_refuse(f, "keep_paused", "used with a ttl");
    json_object_update_new(out->settings,
                           json_pack("{s:o*,s:o*}", "keep_paused",
                                     keep_paused ? json_thousandths((uint64_t)keep_paused) : NULL,
                                     "pause_at_expiry", pause_at_expiry ? json_true() : NULL));
}

/* The settings that say how long it lives, and whom it descends from. */
static int read_life(struct fields *f, struct box_request *out, struct err *e)
{
    int64_t idle = 0;
    bool as_built = false, at_home = false;
    read_pausing(f, out);
    footprint_read_request(f, out->settings);
    fields_duration(f, "idle", &idle);
    fields_bool(f, "at_home", &at_home);
    if (at_home)
        json_object_set_new(out->settings, "at_home", json_true());
    fields_bool(f, "as_built", &as_built);
    json_object_update_new(out->settings,
                           json_pack("{s:b,s:o,s:n,s:s,s:o*}", "persistent", out->spec.persistent,
                                     "idle", idle ? json_thousandths((uint64_t)idle) : json_null(),
                                     "parent", "family", out->spec.id, "as_built",
                                     as_built ? json_true() : NULL));
    if (fields_finish(f) < 0)
        return -1;
    bool follows_main =
        json_is_true(fields_get(f, "ephemeral")) || json_is_true(fields_get(f, "end_with_main"));
    out->kept = json_pack("{s:O*,s:O*}", "env",
                          json_object_size(fields_get(f, "env")) ? fields_get(f, "env") : NULL,
                          "main", follows_main ? NULL : fields_get(f, "main"));
    /* Its tool servers are started later, and so are those of its forks. */
    if (fields_get(f, "server_secrets"))
        json_object_update_new(out->kept, json_pack("{s:O,s:O*,s:O*}", "server_secrets",
                                                    fields_get(f, "server_secrets"), "servers",
                                                    fields_get(f, "servers"), "mirrors",
                                                    fields_get(f, "mirrors")));
    if (out->spec.persistent && follows_main) {
        err_set(e, &ERR_INVALID, "a box that ends with its command cannot be persistent");
        return err_remedy(e, "Use `hutch create --persistent -- CMD`.");
    }
    if (out->spec.persistent && out->spec.limits.disk_in_memory) {
        err_set(e, &ERR_INVALID, "a box whose disk is in memory cannot be persistent");
        return err_remedy(e, "Leave out --disk-in-memory.");
    }
    return 0;
}

static int read_main(const json_t *given, struct box_request *out, struct err *e)
{
    out->has_main = given;
    AUTO_JSON json_t *main = given ? image_use_main(out->image, out->spec.root, given, e) : NULL;
    if (given && (!main || command_parse(main, "main.", &out->main, e) < 0))
        return -1;
    return out->main.has_input ? err_set(e, &ERR_INVALID, "main.stdin must be true or false") : 0;
}

static int read_project(struct fields *f, struct box_request *out, struct err *e)
{
    const char *name = NULL;
    fields_string(f, "project_name", 255, &name);
    if (name)
        json_object_set_new(out->settings, "project_name", json_string(name));
    int fills = project_read_request(fields_get(f, "project"), out->settings, e);
    out->fills_project = fills > 0;
    if (fills == 0 && out->project && !json_object_get(out->settings, "project"))
        json_object_set(out->settings, "project", out->project);
    return fills;
}

static json_t *names_of(const json_t *env)
{
    json_t *names = json_object();
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)env, name, value)
        json_object_set(names, name, json_true());
    return names;
}

int box_request_read(const json_t *body, const char *principal, struct box_request *out,
                     struct err *e)
{
    struct fields f = fields_of(body, "", KEYS, e);
    const json_t *given_mounts = fields_array(&f, "mounts", LAUNCHER_MAX_GRANTS);
    if (read_kind(&f, out, e) < 0 || read_limits(fields_get(&f, "limits"), out, e) < 0 ||
        read_main(fields_get(&f, "main"), out, e) < 0)
        return -1;
    AUTO_JSON json_t *mounts = json_array();
    size_t i;
    const json_t *mount;
    json_array_foreach (given_mounts, i, mount)
        if ((json_text_at(mount, "upload", NULL)
                 ? input_read_request(mount, principal, out, mounts, e)
                 : read_mount(mount, &out->spec.grants[out->spec.grant_count++], mounts, e)) < 0)
            return -1;
    out->spec.deadline = out->ttl ? clock_wall_ms() + out->ttl : BOX_NEVER;
    if (read_settings(&f, principal, mounts, out) < 0 || read_life(&f, out, e) < 0 ||
        read_project(&f, out, e) < 0 || launch_spec_check(&out->spec, e) < 0 ||
        backend_check_ttl(out->backend, out->ttl, e) < 0 ||
        (out->backend->check && out->backend->check(&out->spec, e) < 0))
        return -1;
    box_request_put_guest_settings(&out->spec, out->settings, out->image, &out->guest_settings);
    fields_put_env(&f, &out->guest_settings);
    if (out->guest_settings.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "a box's environment can be at most 256 KiB");
    out->own_env = names_of(fields_get(&f, "env"));
    return fields_finish(&f);
}

int box_request_check_form(const json_t *body, struct box_request *out, struct err *e)
{
    struct fields f = fields_of(body, "", KEYS, e);
    return fields_finish(&f) < 0 ? -1 : read_limits(fields_get(&f, "limits"), out, e);
}
