/* POST /sandboxes */
#include "daemon/api/e2b/sandbox.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/compat/creation.h"

#include <string.h>

#define KEYS                                                                                       \
    "templateID timeout metadata envVars cpuCount memoryMB allow_internet_access network "         \
    "autoPause autoPauseMemory autoResume pausedRetentionSeconds secure volumeMounts mcp iam"
#define NETWORK_KEYS                                                                               \
    "allowOut denyOut rules egressProxy dnsServers allowPublicTraffic exposeLocalhostPorts "       \
    "maskRequestHost httpsPorts"

enum { MOST_METADATA = 60, USUAL_RETENTION = 30 * 24 * 3600 };

static void read_metadata(struct fields *f, json_t *labels)
{
    json_t *metadata = (json_t *)fields_object(f, "metadata"), *value;
    bool valid = json_object_size(metadata) <= MOST_METADATA;
    const char *key;
    json_object_foreach (metadata, key, value) {
        valid = valid && *key && strlen(key) <= 255 && !strchr(key, '=') && json_is_string(value) &&
                json_string_length(value) <= 1024 && !text_starts_with(key, SANDBOX_LABELS);
        json_object_set(labels, key, value);
    }
    if (!valid)
        fields_refuse(f, "metadata",
                      "at most 60 strings of at most 1024 bytes, with keys of 1 to 255 bytes that "
                      "hold no '=' and do not start with " SANDBOX_LABELS);
}

static void read_limits(struct fields *f, json_t *request)
{
    uint64_t timeout = E2B_USUAL_TIMEOUT, cpus = 0, memory = 0;
    fields_uint(f, "timeout", 1, E2B_LONGEST_TIMEOUT, &timeout);
    fields_uint(f, "cpuCount", 1, 1024, &cpus);
    fields_uint(f, "memoryMB", 1, UINT32_MAX, &memory);
    json_object_set_new(request, "limits",
                        json_pack("{s:I,s:o*,s:o*}", "ttl", (json_int_t)timeout, "cpus",
                                  cpus ? json_integer((json_int_t)cpus) : NULL, "memory",
                                  memory ? json_integer((json_int_t)MIB(memory)) : NULL));
}

static void read_life(struct fields *f, json_t *request, json_t *labels)
{
    bool pauses = false, resumes = false;
    uint64_t retention = USUAL_RETENTION;
    fields_bool(f, "autoPause", &pauses);
    fields_uint(f, "pausedRetentionSeconds", 1, E2B_LONGEST_TIMEOUT, &retention);
    e2b_refuse_flag(f, "autoPauseMemory", false, "Leave it out: a pause keeps the processes.");
    struct fields resume = fields_of(fields_get(f, "autoResume"), "autoResume.", "enabled", f->e);
    fields_bool(&resume, "enabled", &resumes);
    f->failed = f->failed || resume.failed;
    if (resumes)
        json_object_set_new(labels, SANDBOX_AUTO_RESUME, json_string("true"));
    json_object_update_new(request, json_pack("{s:I,s:b}", "keep_paused", (json_int_t)retention,
                                              "pause_at_expiry", pauses));
}

static int read_network(const struct exchange *x, struct fields *outer, json_t *request,
                        json_t *labels)
{
    bool has_internet = true, is_public = true;
    fields_bool(outer, "allow_internet_access", &has_internet);
    if (fields_finish(outer) < 0)
        return -1;
    struct fields f = fields_of(fields_get(outer, "network"), "network.", NETWORK_KEYS, outer->e);
    fields_bool(&f, "allowPublicTraffic", &is_public);
    if (!sandbox_can_be_public(x))
        e2b_refuse_flag(&f, "allowPublicTraffic", true,
                        "That works on localhost only. Send the header E2B-Traffic-Access-Token.");
    if (!is_public)
        json_object_set_new(labels, SANDBOX_PRIVATE, json_string("true"));
    e2b_refuse_flag(&f, "exposeLocalhostPorts", false, "Leave it out: a box has only loopback.");
    e2b_refuse_option(&f, "maskRequestHost", "Leave it out.");
    e2b_refuse_option(&f, "httpsPorts", "Serve plain HTTP in the sandbox.");
    return e2b_read_network(&f, has_internet, request);
}

static json_t *read_request(const struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", KEYS, e);
    const char *template = "base", *shipped;
    fields_string(&f, "templateID", 255, &template);
    e2b_refuse_option(&f, "mcp", "Start the MCP server as a command, and reach it with getHost.");
    e2b_refuse_option(&f, "iam", "Leave it out.");
    e2b_refuse_option(&f, "volumeMounts", "Copy files in, or start from a snapshot.");
    e2b_refuse_flag(&f, "secure", false, "Leave it out: every sandbox needs its token.");
    AUTO_JSON json_t *labels = json_pack("{s:s}", SANDBOX_TEMPLATE, template);
    AUTO_JSON json_t *request =
        json_pack("{s:o*,s:O,s:O*,s:b}", "image", e2b_image_of(template, &shipped), "labels",
                  labels, "env", fields_object(&f, "envVars"), "at_home", true);
    read_metadata(&f, labels);
    read_limits(&f, request);
    read_life(&f, request, labels);
    return read_network(x, &f, request, labels) < 0 ? NULL : json_incref(request);
}

static void drop_creation(void *creation)
{
    creation_drop((struct creation **)&creation);
}

static void begin(struct exchange *x, struct job *job)
{
    const char *shipped;
    json_decref(e2b_image_of(
        json_text_at(json_object_get(job->kept, "labels"), SANDBOX_TEMPLATE, ""), &shipped));
    AUTO_FREE char *repeat_key = slice_dup(exchange_header(x, "Idempotency-Key"));
    if (job->own)
        drop_creation(job->own);
    job->own =
        creation_begin(x, json_deep_copy(job->kept), shipped, *repeat_key ? repeat_key : NULL);
    job->release_own = drop_creation;
}

/* The usual timeout gives way to a shorter one of the key's profile. A conflict may be with an
 * earlier try of the same request, in which it did. */
static bool gives_up_timeout(const struct exchange *x, json_t *request, const struct err *e)
{
    return (e->kind == &ERR_FORBIDDEN || e->kind == &ERR_CONFLICT) &&
           !json_is_integer(json_object_get(x->json, "timeout")) &&
           json_object_del(json_object_get(request, "limits"), "ttl") == 0;
}

int e2b_create(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    if (exchange_begins(x)) {
        job->kept = read_request(x, e);
        if (!job->kept)
            return -1;
        begin(x, job);
    }
    json_t *made = NULL;
    int outcome = creation_step(job->own, &made, e);
    if (outcome < 0 && gives_up_timeout(x, job->kept, e)) {
        begin(x, job);
        outcome = creation_step(job->own, &made, e);
    }
    if (outcome <= 0)
        return outcome;
    x->box = caller_find_box(&x->caller, json_text_at(made, "id", ""), e);
    json_t *sandbox = x->box ? sandbox_hand_out(x, x->box, e) : NULL;
    return sandbox ? exchange_reply(x, 201, sandbox) : -1;
}
