#include "policy/rule.h"

#include "base/mem.h"
#include "policy/decide.h"
#include "policy/path.h"
#include "policy/pin.h"
#include "policy/preset.h"
#include "policy/rule_text.h"
#include "json/list.h"

#include <string.h>

enum { MAX_METHODS = 16 };

static int refuse(const char *cause, const char *fix, struct err *e)
{
    err_set(e, &ERR_INVALID, "%s", cause);
    return err_remedy(e, "%s", fix);
}

void rule_add_port(json_t *ports, uint16_t port)
{
    size_t at = 0;
    while (at < json_array_size(ports) && json_integer_value(json_array_get(ports, at)) < port)
        at++;
    if (json_integer_value(json_array_get(ports, at)) != port)
        json_array_insert_new(ports, at, json_integer(port));
}

json_t *rule_for(const struct hosts *hosts, uint16_t port)
{
    return json_pack("{s:s,s:o}", "host", hosts_format(hosts, 0).text, "ports",
                     port ? json_pack("[i]", port) : rule_default_ports());
}

json_t *rule_paths(const json_t *given)
{
    json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        AUTO_BUF struct buf pattern = {.max = PATH_MAX_PATTERN};
        struct err e;
        if (path_pattern_read(list_text(given, i), &pattern, &e) == 0)
            list_add(paths, json_lossy(buf_slice(&pattern)));
    }
    return paths;
}

static int read_ports(const json_t *given, uint16_t in_host, json_t *rule, struct err *e)
{
    const json_t *port = json_object_get(given, "port"), *ports = json_object_get(given, "ports");
    int ways = (in_host != 0) + (port != NULL) + (ports != NULL);
    if (ways > 1)
        return refuse("this rule gives its port twice", "Use one of HOST:PORT, `port` and `ports`.",
                      e);
    if (ways == 0 && json_object_get(given, "to"))
        return pin_refuse("a pinned rule needs the port that the box will dial", e);
    if (!port && !ports)
        return 0;
    json_t *sorted = json_object_get(rule, "ports");
    json_array_clear(sorted);
    for (size_t i = 0; i < (port ? 1 : json_array_size(ports)); i++)
        rule_add_port(sorted, (uint16_t)json_integer_value(port ? port : json_array_get(ports, i)));
    return 0;
}

static int read_reach(const json_t *given, const struct hosts *hosts, json_t *rule, struct err *e)
{
    const char *to = json_text_at(given, "to", NULL);
    bool private = json_is_true(json_object_get(given, "private"));
    bool identity = json_is_true(json_object_get(given, "identity"));
    if (hosts->kind == HOSTS_PUBLIC && (to || private || identity))
        return refuse("@public cannot be private, be pinned or have an identity",
                      "Name the hosts that need this in a rule of their own.", e);
    struct pin pin;
    if (to && pin_parse(to, &pin, e) < 0)
        return -1;
    if (to || private)
        json_object_set_new(rule, to ? "to" : "private", to ? pin_text(&pin) : json_true());
    if (identity)
        json_object_set_new(rule, "identity", json_true());
    return 0;
}

static void read_bounds(const json_t *given, json_t *rule)
{
    const json_t *methods = json_object_get(given, "methods");
    if (methods)
        json_object_set_new(rule, "methods", json_array());
    for (size_t i = 0; i < json_array_size(methods); i++)
        list_add(json_object_get(rule, "methods"), json_string(list_text(methods, i)));
    if (json_object_get(given, "paths"))
        json_object_set_new(rule, "paths", rule_paths(json_object_get(given, "paths")));
    for (size_t i = 0; i < ARRAY_LEN(RULE_CAPS); i++)
        if (json_object_get(given, RULE_CAPS[i]))
            json_object_set_new(
                rule, RULE_CAPS[i],
                json_integer((json_int_t)shape_bytes(json_object_get(given, RULE_CAPS[i]))));
}

/* Its members have their shapes. */
static json_t *from_mapping(const json_t *given, struct err *e)
{
    struct hosts hosts;
    uint16_t port;
    if (hosts_parse(slice_str(json_text_at(given, "host", "")), &hosts, &port, e) < 0)
        return NULL;
    AUTO_JSON json_t *rule = rule_for(&hosts, port);
    if (read_ports(given, port, rule, e) < 0 || read_reach(given, &hosts, rule, e) < 0)
        return NULL;
    read_bounds(given, rule);
    return json_incref(rule);
}

static json_t *from_words(const char *text, struct err *e)
{
    if (text[0] == '@' && strncmp(text, HOSTS_PUBLIC_TEXT ":", sizeof HOSTS_PUBLIC_TEXT) != 0 &&
        strcmp(text, HOSTS_PUBLIC_TEXT) != 0)
        return preset_check_name(text + 1, e) < 0 ? NULL : json_pack("{s:s}", "preset", text + 1);
    const char *equals = strchr(text, '=');
    AUTO_JSON json_t *mapping = json_pack("{s:s%,s:s*}", "host", text, strcspn(text, "="), "to",
                                          equals ? equals + 1 : NULL);
    return from_mapping(mapping, e);
}

static int check_host(const json_t *value, struct err *e)
{
    const char *text = json_string_value(value);
    struct hosts hosts;
    uint16_t port;
    if (text[0] == '@' && preset_check_name(text + 1, e) == 0)
        return refuse("a preset cannot be a rule's `host`",
                      "List the preset by itself, or write out the hosts that you need.", e);
    return hosts_parse(slice_str(text), &hosts, &port, e);
}

static int check_pin(const json_t *value, struct err *e)
{
    struct pin pin;
    return pin_parse(json_string_value(value), &pin, e);
}

static int check_pattern(const json_t *value, struct err *e)
{
    AUTO_BUF struct buf pattern = {.max = PATH_MAX_PATTERN};
    return path_pattern_read(json_string_value(value), &pattern, e);
}

static int check_rule(const json_t *value, struct err *e);

static const struct shape HOST = {SHAPE_TEXT, .min = 1, .max = 4096, .check = check_host};
static const struct shape PORT = {SHAPE_INTEGER, .min = 1, .max = UINT16_MAX};
static const struct shape PORTS = {SHAPE_LIST, .min = 1, .max = POLICY_MAX_PORTS, .item = &PORT};
static const struct shape METHOD = {SHAPE_TEXT,     "an HTTP method in capitals, such as GET",
                                    .min = 1,       .max = 32,
                                    .first = "A-Z", .rest = "A-Z-"};
static const struct shape METHODS = {SHAPE_LIST, "a list of methods, such as [GET, HEAD]", .min = 1,
                                     .max = MAX_METHODS, .item = &METHOD};
static const struct shape PATTERN = {SHAPE_TEXT, .min = 1, .max = PATH_MAX_PATTERN,
                                     .check = check_pattern};
static const struct shape PIN = {SHAPE_TEXT, .min = 1, .max = 300, .check = check_pin};

const char *const RULE_CAPS[] = {"max_upload", "max_download"};
const struct shape RULE_SIZE_SHAPE = {SHAPE_SIZE, .definition = "size"};
const struct shape RULE_PATHS_SHAPE = {SHAPE_LIST, "a list of paths, such as [\"/repos/acme/**\"]",
                                       .min = 1, .max = RULE_MAX_PATHS, .item = &PATTERN};

static const struct field FIELDS[] = {
    {"host", &HOST, "It is a name, *.DOMAIN, an IPv4 address or @public.", true},
    {"port", &PORT, "The port; 80 and 443 by default.", false},
    {"ports", &PORTS, "Several ports.", false},
    {"methods", &METHODS, "Only HTTP requests with these methods.", false},
    {"paths", &RULE_PATHS_SHAPE, "Only these paths: * within a segment, ** across.", false},
    {"private", &SWITCH_SHAPE, "The host may have a private or loopback address.", false},
    {"to", &PIN, "Dial ADDRESS:PORT, or box:NAME:PORT, in place of the host.", false},
    {"max_upload", &RULE_SIZE_SHAPE, "Bytes that the box may send there in its life.", false},
    {"max_download", &RULE_SIZE_SHAPE, "Bytes that it may receive from there.", false},
    {"identity", &SWITCH_SHAPE, "Attach a signed token that names the box.", false},
    {0},
};
static const struct shape MAPPING = {SHAPE_RECORD, .fields = FIELDS};
static const struct shape WORDS = {SHAPE_TEXT, "a rule, such as api.example.com or \"@pip\"",
                                   .min = 1, .max = RULE_MAX_TEXT};

const struct shape RULE_SHAPE = {SHAPE_EITHER, .definition = "rule", .item = &WORDS,
                                 .record = &MAPPING, .check = check_rule};
const struct shape RULE_ASK_SHAPE = {SHAPE_TEXT, "HOST, HOST:PORT or \"*.DOMAIN\"", .min = 1,
                                     .max = 4096, .check = check_host};

static json_t *from_yaml(const char *text, struct err *e)
{
    AUTO_YAML_TREE struct yaml_tree tree = {.name = "rule"};
    struct spot fault;
    if (yaml_tree_read(&tree, slice_str(text), e) < 0)
        return NULL;
    if (shape_check(&MAPPING, tree.root, "the rule", &fault, e) == 0)
        return from_mapping(tree.root, e);
    yaml_tree_blame(&tree, fault, e);
    return NULL;
}

static int check_private_literal(const json_t *rule, struct err *e)
{
    struct hosts hosts;
    uint16_t port;
    if (json_object_get(rule, "preset") || json_object_get(rule, "private") ||
        json_object_get(rule, "to"))
        return 0;
    if (hosts_parse(slice_str(json_text_at(rule, "host", "")), &hosts, &port, e) < 0)
        return -1;
    if (!hosts_are_private(&hosts))
        return 0;
    AUTO_JSON json_t *fixed = json_deep_copy(rule);
    json_object_set_new(fixed, "private", json_true());
    AUTO_JSON json_t *text = rule_text(fixed);
    err_set(e, &ERR_INVALID, "%s is private, so its rule needs `private: true`", hosts.name.text);
    return err_remedy(e, "Write '%s'.", json_string_value(text));
}

json_t *rule_read_loosely(const json_t *given, struct err *e)
{
    const char *text = json_string_value(given);
    if (shape_check(json_is_object(given) ? &MAPPING : &WORDS, given, "a rule", NULL, e) < 0)
        return NULL;
    return !text            ? from_mapping(given, e)
           : text[0] == '{' ? from_yaml(text, e)
                            : from_words(text, e);
}

json_t *rule_read(const json_t *given, struct err *e)
{
    AUTO_JSON json_t *rule = rule_read_loosely(given, e);
    return rule && check_private_literal(rule, e) == 0 ? json_incref(rule) : NULL;
}

static int check_rule(const json_t *value, struct err *e)
{
    AUTO_JSON json_t *rule = rule_read(value, e);
    return rule ? 0 : -1;
}
