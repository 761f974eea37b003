/* What `servers` and `tools` may be. */
#include "base/text.h"
#include "policy/box_settings.h"
#include "policy/part.h"
#include "policy/rule.h"
#include "policy/secret.h"
#include "policy/tools/glob.h"
#include "policy/tools/rules.h"
#include "policy/tools/servers.h"

#include <string.h>

enum { MAX_SERVERS = 32, MAX_RULES = 1024, MAX_ITEMS = 64 };

static const struct shape ANYTHING = {.kind = SHAPE_ANY};
static const struct shape TEXT = {SHAPE_TEXT, .min = 1, .max = GLOB_MAX_PATTERN};
static const struct shape TEXTS = {SHAPE_LIST, .max = MAX_ITEMS, .item = &TEXT};

static int check_server_name(const json_t *name, struct err *e)
{
    if (!tools_are_built_in(slice_str(json_string_value(name))))
        return 0;
    err_set(e, &ERR_INVALID, "`%s` is the name of hutch's own tools", json_string_value(name));
    return err_remedy(e, "Give the server another name.");
}

static int check_url(const json_t *text, struct err *e)
{
    struct server_url url;
    return server_url_parse(json_string_value(text), &url, e);
}

static int check_secret(const json_t *text, struct err *e)
{
    struct secret_flag flag;
    return secret_flag_parse(text, &flag, e);
}

static int check_server(const json_t *server, struct err *e)
{
    bool is_remote = json_object_get(server, "url");
    if (is_remote == (json_object_get(server, "command") != NULL)) {
        err_set(e, &ERR_INVALID, "a server must have exactly one of `url` and `command`");
        return err_remedy(e, "Give a remote one's URL, or the command of one that speaks stdio.");
    }
    if (is_remote ? json_object_get(server, "image") || json_object_get(server, "env")
                  : json_object_get(server, "headers") != NULL)
        return err_set(e, &ERR_INVALID,
                       "`image` and `env` go with `command`, `headers` with `url`");
    return 0;
}

static int check_header(const json_t *name, struct err *e)
{
    AUTO_JSON json_t *position = json_pack("{s:O}", "header", name);
    return shape_check(&SECRET_POSITION_SHAPE, position, "headers", NULL, e);
}

static const struct shape SERVER_NAME = {SHAPE_TEXT,
                                         "a name of at most 63 letters, digits, '_' and '-'",
                                         .min = 1,
                                         .max = SERVER_MAX_NAME,
                                         .first = "A-Za-z0-9",
                                         .rest = "A-Za-z0-9_-",
                                         .check = check_server_name};
static const struct shape URL = {SHAPE_TEXT, .min = 1, .max = 4096, .check = check_url};
static const struct shape WORD = {SHAPE_TEXT, .max = 32768};
static const struct shape COMMAND = {SHAPE_LIST, "a list of words, such as [npx, -y, PACKAGE]",
                                     .min = 1, .max = MAX_ITEMS, .item = &WORD};
static const struct shape RULES = {SHAPE_LIST, .max = POLICY_MAX_RULES, .item = &RULE_SHAPE};
static const struct shape SECRET = {SHAPE_TEXT, .min = 1, .max = 512, .check = check_secret};
static const struct shape SECRETS = {SHAPE_LIST, .max = POLICY_MAX_SECRETS, .item = &SECRET};
static const struct shape VARIABLE = {SHAPE_TEXT, "a variable's name", .min = 1,
                                      .max = 128, .first = "A-Za-z_",  .rest = "A-Za-z0-9_"};
static const struct shape ENV = {SHAPE_MAP, .max = MAX_ITEMS, .key = &VARIABLE, .item = &WORD};
static const struct shape HEADER = {SHAPE_TEXT, .min = 1, .max = 128, .check = check_header};
static const struct shape HEADER_VALUE = {SHAPE_TEXT, "printable ASCII", .max = 8192,
                                          .rest = " -~"};
static const struct shape HEADERS = {SHAPE_MAP, .max = 16, .key = &HEADER, .item = &HEADER_VALUE};
static const struct shape TIER = {SHAPE_WORD, .words = ISOLATION_TIERS};
static const struct shape TIMEOUT = {SHAPE_DURATION, .max = 3600};
static const struct field SERVER_FIELDS[] = {
    {"url", &URL, "Where a remote server speaks Streamable HTTP.", false},
    {"command", &COMMAND, "A server that speaks stdio, run in a box of its own.", false},
    {"image", &TEXT, "That box's image or snapshot; host by default.", false},
    {"isolation", &TIER, "That box's isolation tier.", false},
    {"limits", &LIMITS_SHAPE, "That box's limits.", false},
    {"env", &ENV, "That box's variables.", false},
    {"headers", &HEADERS, "Sent to a remote server. For a credential, use `secrets`.", false},
    {"allow", &RULES, "What the server's box may reach; by default only its URL.", false},
    {"secrets", &SECRETS, "Each NAME or NAME@HOST that the server has, and the agent not.", false},
    {"timeout", &TIMEOUT, "How long it may take to start, and for a call; 2m by default.", false},
    {0},
};
static const struct shape SERVER = {SHAPE_RECORD, .min = 1, .fields = SERVER_FIELDS,
                                    .check = check_server};
const struct shape SERVERS_SHAPE = {SHAPE_MAP, .definition = "servers", .max = MAX_SERVERS,
                                    .key = &SERVER_NAME, .item = &SERVER};

static int check_pattern(const json_t *given, struct err *e)
{
    static const char *const own[] = {TOOL_EXEC,      TOOL_CODE,       TOOL_BROWSER, TOOL_DESKTOP,
                                      TOOL_READ_FILE, TOOL_WRITE_FILE, "box.*",      NULL};
    static const char *const undotted[] = {"*", "request_host", "request_budget", NULL};
    const char *pattern = json_string_value(given), *star = strchr(pattern, '*');
    if (text_starts_with(pattern, "box.") && level_of(own, pattern) < 0) {
        err_set(e, &ERR_INVALID, "a box has no call `%s`", pattern);
        return err_remedy(
            e, "Use box.exec, box.code, box.browser, box.desktop, box.read, box.write or box.*.");
    }
    if (level_of(undotted, pattern) >= 0 || (strchr(pattern, '.') && (!star || !star[1])))
        return 0;
    err_set(e, &ERR_INVALID, "`%s` does not name tools", pattern);
    return err_remedy(e, "Write SERVER.TOOL, which may end with a star, or a star alone.");
}

static int check_limit(const json_t *limit, struct err *e)
{
    size_t others = json_object_size(limit) - (json_object_get(limit, "optional") != NULL);
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)limit, key, value)
        if (json_is_null(value) && strcmp(key, "equals") != 0)
            return err_set(e, &ERR_INVALID, "`%s` needs a value", key);
    if (others > 1 && (json_object_get(limit, "equals") || json_object_get(limit, "absent")))
        return err_set(e, &ERR_INVALID, "`equals` and `absent` go with no other constraint");
    return 0;
}

static int check_patterns(const json_t *given, struct err *e)
{
    return shape_check(json_is_array(given) ? &TEXTS : &TEXT, given, "`matches`", NULL, e);
}

static const struct shape CHOICES = {SHAPE_LIST, .min = 1, .max = MAX_RULES, .item = &ANYTHING};
static const struct shape PATTERNS = {SHAPE_ANY, .check = check_patterns};
static const struct shape NUMBER = {SHAPE_NUMBER, .min = -1e15, .max = 1e15};
static const struct shape LENGTH = {SHAPE_INTEGER, .max = 1e9};
static const struct field LIMIT_FIELDS[] = {
    {"in", &CHOICES, "The values allowed.", false},
    {"equals", &ANYTHING, "The one value allowed.", false},
    {"matches", &PATTERNS, "A pattern such as acme/*, or a list of them.", false},
    {"min", &NUMBER, "The least number allowed.", false},
    {"max", &NUMBER, "The greatest number allowed.", false},
    {"max_length", &LENGTH, "The most bytes of text allowed.", false},
    {"optional", &SWITCH_SHAPE, "It may be left out.", false},
    {"absent", &SWITCH_SHAPE, "It must be left out.", false},
    {0},
};
static const struct shape LIMIT = {SHAPE_RECORD, .min = 1, .fields = LIMIT_FIELDS,
                                   .check = check_limit};
static const struct shape LIMITS = {SHAPE_MAP, .max = MAX_ITEMS, .key = &TEXT, .item = &LIMIT};
static const struct field REDACT_FIELDS[] = {
    {"fields", &TEXTS, "The names of members whose values go, at any depth.", false},
    {"words", &TEXTS, "Patterns, such as ghp_* or *@*.*, for whole words that go.", false},
    {0},
};
static const struct shape REDACT = {SHAPE_RECORD, .min = 1, .fields = REDACT_FIELDS};
static const struct shape ACTION = {SHAPE_WORD, .words = TOOL_ACTIONS};
static const struct field RULE_FIELDS[] = {
    {"action", &ACTION, "What becomes of a call whose arguments fit; allow by default.", false},
    {"args", &LIMITS, "Constraints, by the argument's name; a dot goes into an object.", false},
    {"redact", &REDACT, "What is taken out of each result.", false},
    {0},
};
static const struct shape FULL_RULE = {SHAPE_RECORD, .min = 1, .fields = RULE_FIELDS};
static const struct shape RULE = {SHAPE_EITHER, .item = &ACTION, .record = &FULL_RULE};
static const struct shape PATTERN = {SHAPE_TEXT,
                                     "a tool's name, such as tickets.search or tickets.*",
                                     .min = 1,
                                     .max = SERVER_MAX_NAME + 1 + TOOL_MAX_NAME,
                                     .rest = "A-Za-z0-9_./*-",
                                     .check = check_pattern};
const struct shape TOOLS_SHAPE = {SHAPE_MAP, .definition = "tools", .max = MAX_RULES,
                                  .key = &PATTERN, .item = &RULE};
