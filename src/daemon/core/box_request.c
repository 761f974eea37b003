#include "daemon/core/box_request.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "daemon/core/fields.h"
#include "wire/frame.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LABELS = 64, ROOM_FOR_GREETING = 256 };

static const struct launch_limits DEFAULT_LIMITS = {
    .millicpus = 2000, .memory = GIB(2), .disk = GIB(16), .pids = 1024};
static const int64_t DEFAULT_TTL = HOURS(1);

static int read_limits(const json_t *given, struct box_request *out, struct err *e)
{
    struct fields f = fields_of(given, "limits.", "cpus memory disk disk_in_memory pids ttl", e);
    struct launch_limits *limits = &out->spec.limits;
    *limits = DEFAULT_LIMITS;
    out->ttl = DEFAULT_TTL;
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
                     "ttl", json_thousandths((uint64_t)request->ttl));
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
        valid = valid && *key && strlen(key) <= 255 && !strchr(key, '=') && json_is_string(value) &&
                json_string_length(value) <= 1024 &&
                strlen(json_string_value(value)) == json_string_length(value);
    if (!valid)
        fields_refuse(f, "labels",
                      "at most 64 strings of at most 1024 bytes, with keys of 1 to 255 "
                      "bytes that hold no '='");
    return labels ? json_incref(labels) : json_object();
}

static int read_kind(struct fields *f, struct box_request *out, struct err *e)
{
    const char *image = "host", *profile = "default", *isolation = "container";
    fields_string(f, "image", 255, &image);
    fields_string(f, "profile", 255, &profile);
    fields_string(f, "isolation", 255, &isolation);
    if (fields_finish(f) < 0)
        return -1;
    if (strcmp(image, "host") != 0) {
        err_set(e, &ERR_UNSUPPORTED, "there is no image '%s'", image);
        return err_remedy(e, "This version has only `host`, the default: this machine's /usr.");
    }
    if (strcmp(profile, "default") != 0) {
        err_set(e, &ERR_UNSUPPORTED, "there is no profile '%s'", profile);
        return err_remedy(e, "This version has only `default`; set limits with options.");
    }
    out->tier = tier_find(isolation, e);
    return out->tier ? 0 : -1;
}

static int read_settings(struct fields *f, const char *principal, const json_t *mounts,
                         struct box_request *out)
{
    const char *name = NULL, *session = out->spec.id, *workflow = "default";
    bool ephemeral = false, end_with_main = false;
    fields_name(f, "name", &name);
    fields_string(f, "session", 255, &session);
    fields_string(f, "workflow", 255, &workflow);
    fields_bool(f, "root", &out->spec.root);
    fields_bool(f, "ephemeral", &ephemeral);
    fields_bool(f, "end_with_main", &end_with_main);
    fields_bool(f, "keep_out", &out->keep_out);
    if (end_with_main && !out->has_main)
        fields_refuse(f, "end_with_main", "used with main");
    out->settings = json_pack(
        "{s:s,s:s?,s:s,s:s,s:s,s:s,s:s,s:o,s:b,s:o,s:O,s:b,s:b,s:o}", "id", out->spec.id, "name",
        name, "image", "host", "isolation", out->tier->name, "session", session, "workflow",
        workflow, "principal", principal, "labels", read_labels(f), "root", out->spec.root,
        "limits", describe_limits(out), "mounts", mounts, "ephemeral", ephemeral, "end_with_main",
        end_with_main, "main", out->has_main ? json_integer(1) : json_null());
    return fields_finish(f);
}

void box_request_put_guest_settings(const struct launch_spec *spec, struct buf *out)
{
    msg_put_u64(out, GF_ALLOW_ROOT, spec->root);
    msg_put_u64(out, GF_MAX_PROCESSES, spec->limits.pids);
    msg_put_u64(out, GF_OUTPUT_BUDGET, min_u64(spec->limits.memory / 8, MIB(64)));
    msg_put_str(out, GF_CWD, "/workspace");
}

/* It guards against a caller's mistake, not an attack, so a plain hash will do. */
static void take_digest(const json_t *body, char digest[17])
{
    AUTO_JSON json_t *copy = body ? json_deep_copy(body) : json_object();
    const json_t *mounts = json_object_get(copy, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++)
        json_object_del(json_array_get(mounts, i), "grant");
    AUTO_FREE char *text = json_dumps(copy, JSON_COMPACT | JSON_SORT_KEYS);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *next = text; next && *next; next++)
        hash = (hash ^ (uint8_t)*next) * UINT64_C(0x100000001b3);
    snprintf(digest, 17, "%016" PRIx64, hash);
}

static int read_main(const json_t *given, struct box_request *out, struct err *e)
{
    out->has_main = given;
    if (given && command_parse(given, "main.", &out->main, e) < 0)
        return -1;
    return out->main.has_input ? err_set(e, &ERR_INVALID, "main.stdin must be true or false") : 0;
}

static int parse(const json_t *body, const char *principal, struct box_request *out, struct err *e)
{
    struct fields f = fields_of(body, "",
                                "image isolation profile name session workflow labels env root "
                                "limits mounts main end_with_main keep_out ephemeral",
                                e);
    const json_t *given_mounts = fields_array(&f, "mounts", LAUNCHER_MAX_GRANTS);
    if (read_kind(&f, out, e) < 0 || read_limits(fields_get(&f, "limits"), out, e) < 0 ||
        read_main(fields_get(&f, "main"), out, e) < 0)
        return -1;
    AUTO_JSON json_t *mounts = json_array();
    out->spec.grant_count = json_array_size(given_mounts);
    for (size_t i = 0; i < out->spec.grant_count; i++)
        if (read_mount(json_array_get(given_mounts, i), &out->spec.grants[i], mounts, e) < 0)
            return -1;
    out->spec.deadline = clock_wall_ms() + out->ttl;
    if (read_settings(&f, principal, mounts, out) < 0 || launch_spec_check(&out->spec, e) < 0)
        return -1;
    box_request_put_guest_settings(&out->spec, &out->guest_settings);
    fields_put_env(&f, &out->guest_settings);
    if (out->guest_settings.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "a box's environment can be at most 256 KiB");
    take_digest(body, out->digest);
    return fields_finish(&f);
}

struct box_request *box_request_parse(const json_t *body, const char *principal, struct err *e)
{
    struct box_request *request = mem_zalloc(sizeof *request);
    request->guest_settings.max = FRAME_MAX_PAYLOAD - ROOM_FOR_GREETING;
    random_hex(request->spec.id, sizeof request->spec.id);
    if (parse(body, principal, request, e) == 0)
        return request;
    box_request_free(request);
    return NULL;
}

void box_request_free(struct box_request *request)
{
    if (!request)
        return;
    json_decref(request->settings);
    buf_free(&request->guest_settings);
    command_free(&request->main);
    free(request);
}
