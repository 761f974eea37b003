/* The drill's boxes, which are asked for as `hutch create` would ask. */
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/new_box.h"
#include "cli/selftest/drill.h"
#include "cli/selftest/janitor.h"
#include "policy/approvals/asked.h"
#include "policy/ceiling.h"

#include <string.h>

enum { TTL_SECONDS = 900 };

static void add(json_t *words, const char *option, const char *value)
{
    json_array_append_new(words, json_string(option));
    if (value)
        json_array_append_new(words, json_stringn_nocheck(value, strlen(value)));
}

static void add_path(json_t *words, const struct drill *d, const char *option, const char *name)
{
    AUTO_FREE char *path = fixtures_path(d, name);
    add(words, option, path);
}

static void add_number(json_t *words, const char *option, int number, const char *unit)
{
    AUTO_FREE char *text = mem_format("%d%s", number, unit);
    add(words, option, text);
}

static json_t *common_words(const struct drill *d)
{
    json_t *words = json_array();
    add(words, "--workflow", "selftest");
    add(words, "--session", d->session.text);
    if (args_has(d->args, OPT_EMULATE))
        add(words, "--emulate", NULL);
    return words;
}

/* The others have the plain box's tier and image, but nothing else of the operator's profile. */
static json_t *words_like_plain(const struct drill *d, const char *policy)
{
    json_t *words = common_words(d);
    const json_t *plain = d->boxes[IN_PLAIN].record;
    add(words, "--isolation", field_text(plain, "isolation"));
    add(words, "--image", field_text(plain, "image"));
    add(words, "--files-only", NULL);
    add_path(words, d, "--policy", policy);
    return words;
}

static bool allows_any_name(const json_t *revision)
{
    struct err unused;
    struct host_name host;
    struct denial denial;
    uint16_t port, ports[POLICY_MAX_PORTS];
    struct policy *policy = revision ? policy_load(revision, &unused) : NULL;
    bool allows = policy &&
                  host_parse_with_port(slice_str(UNLISTED_HOST), &host, &port, &unused) == 0 &&
                  asked_lookup(policy, &host, ports, &denial) > 0;
    policy_free(policy);
    return allows;
}

/* Takes the words. */
static json_t *create(struct drill *d, enum site site, json_t *words, struct err *e)
{
    AUTO_JSON json_t *taken = words;
    AUTO_FREE char **argv = mem_zalloc((json_array_size(taken) + 1) * sizeof *argv);
    for (size_t i = 0; i < json_array_size(taken); i++)
        argv[i] = (char *)json_string_value(json_array_get(taken, i));
    __attribute__((cleanup(args_free))) struct args args = {0};
    AUTO_NEW_BOX struct new_box plan = {.quiet = true, .policy.default_ttl_seconds = TTL_SECONDS};
    if (args_parse(&COMMAND_CREATE, argv, &args, e) < 0 || new_box_prepare(&args, &plan, e) < 0)
        return NULL;
    d->boxes[site].allows_any_name = allows_any_name(plan.policy.revision);
    /* So it ends even without the janitor. But such a box cannot be rolled back. */
    json_object_set_new(plan.request, "ephemeral", json_boolean(site != IN_GRANTED));
    janitor_expect_boxes();
    return new_box_create(&d->boxes[site].holder, &plan, e);
}

static json_t *make_plain(struct drill *d, struct err *e)
{
    json_t *words = common_words(d);
    static const enum option_id chosen[] = {OPT_ISOLATION, OPT_PROFILE};
    for (size_t i = 0; i < ARRAY_LEN(chosen); i++)
        if (args_has(d->args, chosen[i]))
            add(words, OPTIONS[chosen[i]].name, args_text(d->args, chosen[i]));
    add_path(words, d, "--in", "shared");
    add_path(words, d, "--project", "project");
    return create(d, IN_PLAIN, words, e);
}

static json_t *make_granted(struct drill *d, struct err *e)
{
    json_t *words = words_like_plain(d, "project/hutch.yaml");
    json_t *box = create(d, IN_GRANTED, words, e);
    if (!box && strstr(e->cause, CEILING_REFUSAL))
        err_remedy(e, "Add the drill's rules to the ceiling: see `hutch selftest --help`.");
    return box;
}

/* An ordinary user may have no root to give and no cgroup, and a ceiling may forbid root. */
static json_t *make_small(struct drill *d, struct err *e)
{
    for (int lack = 0; lack < 4; lack++) {
        bool lacks_root = lack & 1, lacks_memory = lack & 2;
        json_t *words = words_like_plain(d, "bare.yaml");
        add_path(words, d, "--in", "shared");
        add_number(words, "--disk", SMALL_DISK_MIB, "M");
        add_number(words, "--pids", SMALL_PIDS, "");
        if (!lacks_root)
            add(words, "--root", NULL);
        if (!lacks_memory)
            add_number(words, "--memory", SMALL_MEMORY_MIB, "M");
        else if (!d->no_memory.kind)
            d->no_memory = *e;
        json_t *box = create(d, IN_SMALL, words, e);
        if (box || (e->kind != &ERR_UNSUPPORTED && e->kind != &ERR_FORBIDDEN))
            return box;
    }
    return NULL;
}

static json_t *make_slow(struct drill *d, struct err *e)
{
    json_t *words = words_like_plain(d, "bare.yaml");
    add(words, "--cpus", "0.1");
    return create(d, IN_SLOW, words, e);
}

static json_t *make_fork(struct drill *d, struct err *e)
{
    json_t *request = json_pack("{s:b,s:[]}", "files_only", true, "secrets");
    AUTO_JSON json_t *answer = boxes_call(d, IN_GRANTED, API_POST_ONCE, "/fork", request, e);
    json_t *box = json_array_get(json_object_get(answer, "boxes"), 0);
    if (answer && !box)
        err_set(e, &ERR_INTERNAL, "the daemon made no fork");
    return json_incref(box);
}

const json_t *boxes_get(struct drill *d, enum site site, struct err *e)
{
    static json_t *(*const makers[SITE_COUNT])(struct drill *, struct err *) = {
        [IN_PLAIN] = make_plain, [IN_GRANTED] = make_granted, [IN_FORK] = make_fork,
        [IN_SMALL] = make_small, [IN_SLOW] = make_slow,
    };
    struct drill_box *box = &d->boxes[site];
    if (!box->record && !box->why.kind)
        box->record = makers[site](d, &box->why);
    if (!box->record)
        *e = box->why;
    return box->record;
}

json_t *boxes_call(struct drill *d, enum site site, enum api_method method, const char *suffix,
                   json_t *body, struct err *e)
{
    AUTO_JSON json_t *taken = body;
    const json_t *box = boxes_get(d, site, e);
    if (!box)
        return NULL;
    AUTO_BUF struct buf url = api_box_url(field_text(box, "id"), suffix);
    return api_call(d->conn, method, &url, taken, e);
}

void boxes_free(struct drill *d)
{
    for (size_t i = 0; i < SITE_COUNT; i++) {
        json_decref(d->boxes[i].record);
        conn_close(&d->boxes[i].holder);
    }
}
