/* sample_policy.h: short ways to make revisions and to ask them things. */
#pragma once

#include "support.h"

#include "policy/document.h"
#include "policy/loaded.h"
#include "policy/yaml_tree.h"
#include "json/list.h"

#define AUTO_REVISION(name, ...) AUTO_JSON json_t *name = compiled((struct given){__VA_ARGS__})
#define assert_compiles(...) json_decref(compiled((struct given){__VA_ARGS__}))
#define assert_refused(kind, part, ...)                                                            \
    do {                                                                                           \
        struct err e_ = {0};                                                                       \
        json_decref(attempt(NULL, (struct given){__VA_ARGS__}, &e_));                              \
        assert_error(e_, kind, part);                                                              \
    } while (0)
#define assert_json(actual, yaml)                                                                  \
    do {                                                                                           \
        AUTO_JSON json_t *wanted_ = from_yaml(yaml);                                               \
        if (!json_equal(actual, wanted_))                                                          \
            fail_msg("wanted %s, got %s", yaml, json_dumps(actual, JSON_ENCODE_ANY));              \
    } while (0)

/* YAML for each of a policy's inputs. `allow` and `secrets` are lists without their brackets. */
struct given {
    const char *allow, *secrets, *manifest, *file, *profile, *box, *mirrors;
    int64_t default_ttl_seconds;
};

static inline json_t *from_yaml(const char *text)
{
    AUTO_YAML_TREE struct yaml_tree tree = {.name = "test"};
    struct err e;
    if (text && yaml_tree_read(&tree, slice_str(text), &e) < 0)
        fail_msg("%s: %s", text, e.cause);
    return json_incref(tree.root);
}

static inline json_t *list_from(const char *items)
{
    AUTO_FREE char *text = items ? mem_format("[%s]", items) : NULL;
    return from_yaml(text);
}

static inline json_t *document_from(const char *text, enum document_kind kind)
{
    struct err e;
    json_t *document = text ? policy_parse(slice_str(text), "test", kind, &e) : NULL;
    if (text && !document)
        fail_msg("%s: %s", text, e.cause);
    return document;
}

/* Compiles, or widens a revision that is not NULL. */
static inline json_t *attempt(const json_t *revision, struct given given, struct err *e)
{
    AUTO_JSON json_t *manifest = document_from(given.manifest, DOCUMENT_MANIFEST);
    AUTO_JSON json_t *file = document_from(given.file, DOCUMENT_POLICY);
    AUTO_JSON json_t *box = from_yaml(given.box);
    AUTO_JSON json_t *allow = list_from(given.allow);
    AUTO_JSON json_t *secrets = list_from(given.secrets);
    AUTO_JSON json_t *mirrors = from_yaml(given.mirrors);
    const struct policy_inputs inputs = {
        manifest, file, given.profile, box, allow, secrets, mirrors, given.default_ttl_seconds};
    return revision ? policy_widen(revision, &inputs, e) : policy_compile(&inputs, e);
}

static inline json_t *compiled(struct given given)
{
    struct err e;
    json_t *revision = attempt(NULL, given, &e);
    if (!revision)
        fail_msg("%s", e.cause);
    return revision;
}

static inline struct policy *loaded(const json_t *revision)
{
    struct err e;
    struct policy *policy = policy_load(revision, &e);
    assert_non_null(policy);
    return policy;
}

static inline struct policy *policy_of(struct given given)
{
    AUTO_JSON json_t *revision = compiled(given);
    return loaded(revision);
}

struct place {
    struct host_name host;
    uint16_t port;
};

static inline struct place place_of(const char *text)
{
    struct place place;
    struct err e;
    assert_int_equal(host_parse_with_port(slice_str(text), &place.host, &place.port, &e), 0);
    return place;
}

enum { ALLOWED = -1 };

/* ALLOWED or a denial's reason, for "HOST", "HOST:PORT" or "HOST:PORT METHOD TARGET". */
static inline int verdict(const struct policy *policy, const char *question)
{
    struct slice target = slice_str(question), where, method;
    struct denial denial;
    struct route_grant route;
    uint16_t ports[POLICY_MAX_PORTS];
    slice_split(&target, ' ', &where);
    bool is_request = slice_split(&target, ' ', &method);
    AUTO_FREE char *text = slice_dup(where);
    struct place p = place_of(text);
    bool allowed = is_request
                       ? policy_request(policy, &p.host, p.port, method, target, &denial) != NULL
                   : p.port ? policy_connect(policy, &p.host, p.port, &route, &denial)
                            : policy_lookup(policy, &p.host, ports, &denial) > 0;
    return allowed ? ALLOWED : (int)denial.reason;
}

#define assert_verdict(policy, wanted, ...)                                                        \
    do {                                                                                           \
        const char *const questions_[] = {__VA_ARGS__};                                            \
        for (size_t i_ = 0; i_ < ARRAY_LEN(questions_); i_++)                                      \
            if (verdict(policy, questions_[i_]) != (wanted))                                       \
                fail_msg("%s: wanted " #wanted ", got %d", questions_[i_],                         \
                         verdict(policy, questions_[i_]));                                         \
    } while (0)

static inline struct route_grant route_to(const struct policy *policy, const char *where)
{
    struct place p = place_of(where);
    struct route_grant route;
    struct denial denial;
    assert_true(policy_connect(policy, &p.host, p.port, &route, &denial));
    return route;
}

/* The texts of a revision's rules, as a new array. */
static inline json_t *rules_of(const json_t *revision)
{
    json_t *texts = json_array(), *entry;
    size_t i;
    json_array_foreach (json_object_get(revision, "rules"), i, entry)
        json_array_append(texts, json_object_get(entry, "rule"));
    return texts;
}

#define assert_rules(revision, yaml)                                                               \
    do {                                                                                           \
        AUTO_JSON json_t *texts_ = rules_of(revision);                                             \
        assert_json(texts_, yaml);                                                                 \
    } while (0)
