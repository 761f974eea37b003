#include "cli/agent/rows.h"

#include "base/mem.h"
#include "cli/agent/endpoint.h"
#include "policy/compile.h"
#include "policy/rule.h"

#include <string.h>

enum { MAX_ITEMS = 64, MAX_TEXT = 65536 };

/* Moves what precedes the next ${name} in lower case to `before`. Others are left for shells. */
static bool take_reference(const char **text, struct slice *before, struct slice *name)
{
    for (const char *at = *text; (at = strstr(at, "${")); at += 2) {
        *name = slice_of(at + 2, strspn(at + 2, "abcdefghijklmnopqrstuvwxyz_"));
        if (name->len && at[2 + name->len] == '}') {
            *before = slice_of(*text, (size_t)(at - *text));
            *text = at + name->len + 3;
            return true;
        }
    }
    return false;
}

json_t *rows_expand(const char *text, const json_t *values)
{
    AUTO_BUF struct buf out = {.max = SIZE_MAX / 2};
    for (struct slice before, name; take_reference(&text, &before, &name);) {
        AUTO_FREE char *key = slice_dup(name);
        buf_printf(&out, "%.*s%s", (int)before.len, before.ptr, json_text_at(values, key, ""));
    }
    buf_printf(&out, "%s", text);
    return json_lossy(buf_slice(&out));
}

static int check_references(const json_t *value, struct err *e)
{
    const char *text = json_string_value(value);
    for (struct slice before, name; take_reference(&text, &before, &name);) {
        if (slice_equals(name, "url") || slice_equals(name, "secret") ||
            slice_equals(name, "placeholder"))
            continue;
        err_set(e, &ERR_INVALID, "there is no ${%.*s}", (int)min_u64(name.len, 64), name.ptr);
        return err_remedy(e, "Use ${url}, ${secret} or ${placeholder}.");
    }
    return 0;
}

static int check_home_path(const json_t *value, struct err *e)
{
    struct slice rest = slice_str(json_string_value(value)), part;
    for (bool more = true; more;) {
        more = slice_split(&rest, '/', &part);
        if (part.len && !slice_equals(part, ".") && !slice_equals(part, "..") &&
            !slice_equals(part, "~") && part.ptr[0] != '$')
            continue;
        err_set(e, &ERR_INVALID, "this path must lead plainly down from the home directory");
        return err_remedy(e, "Write it like .tool/sessions, with no ~, no '..' and no slash at "
                             "either end.");
    }
    return 0;
}

static int check_program(const json_t *value, struct err *e)
{
    const char *text = json_string_value(value);
    if (*text == '/' || !strpbrk(text, "/ "))
        return 0;
    err_set(e, &ERR_INVALID, "program must be one name on your PATH, or an absolute path");
    return err_remedy(e, "Write the path in full, and put arguments in `args`.");
}

static int check_url(const json_t *value, struct err *e)
{
    return endpoint_parse(json_string_value(value), "url", &(struct endpoint){0}, e);
}

static int check_login(const json_t *login, struct err *e)
{
    if (!json_object_get(login, "url") == !json_object_get(login, "allow"))
        return 0;
    err_set(e, &ERR_INVALID, "a login has both `url` and `allow`, or neither");
    return err_remedy(e, "Add the other, or leave both to the agent's row.");
}

static const struct shape NAME = {SHAPE_TEXT,
                                  "a name of at most 63 letters, digits, '_', '.' and '-'",
                                  .min = 1,
                                  .max = 63,
                                  .first = "A-Za-z0-9",
                                  .rest = "A-Za-z0-9_.-"};
static const struct shape VARIABLE = {
    SHAPE_TEXT,         "a variable's name: letters, digits and '_', with no digit first",
    .min = 1,           .max = POLICY_MAX_SECRET_NAME,
    .first = "A-Za-z_", .rest = "A-Za-z0-9_"};
static const struct shape LINE = {SHAPE_TEXT, .min = 1, .max = 160};
static const struct shape PROGRAM = {SHAPE_TEXT, .min = 1, .max = 1024, .check = check_program};
static const struct shape URL = {SHAPE_TEXT, .min = 1, .max = ENDPOINT_MAX_URL, .check = check_url};
static const struct shape HOME_PATH = {SHAPE_TEXT, .min = 1, .max = 200, .check = check_home_path};
static const struct shape TEMPLATE = {SHAPE_TEXT, .max = MAX_TEXT, .check = check_references};
static const struct shape SIZE = {.kind = SHAPE_SIZE};
static const struct shape RULES = {SHAPE_LIST, .max = MAX_ITEMS, .item = &RULE_SHAPE};
static const struct shape VARIABLES = {SHAPE_LIST, .max = MAX_ITEMS, .item = &VARIABLE};
static const struct shape HOME_PATHS = {SHAPE_LIST, .max = MAX_ITEMS, .item = &HOME_PATH};
static const struct shape ARGS = {SHAPE_LIST, .max = MAX_ITEMS, .item = &TEMPLATE};
static const struct shape ENV = {SHAPE_MAP, .max = MAX_ITEMS, .key = &VARIABLE, .item = &TEMPLATE};
static const struct shape FILES = {SHAPE_MAP, .max = MAX_ITEMS, .key = &HOME_PATH,
                                   .item = &TEMPLATE};
static const struct shape MEMBERS = {SHAPE_MAP, .max = MAX_ITEMS, .key = &VARIABLE, .item = &LINE};

static const struct field FILE_FIELDS[] = {
    {"path", &HOME_PATH, "It is the JSON file, from your home directory.", true},
    {"directory_variable", &VARIABLE, "If set, the file is in that directory instead.", false},
    {"value", &LINE, "It names the member that holds the secret, such as tokens.access.", true},
    {"expires", &LINE, "The member with its expiry, in seconds or milliseconds.", false},
    {"env", &MEMBERS, "Members that are no secret, by the box's variable for each.", false},
    {0},
};
static const struct shape LOGIN_FILE = {SHAPE_RECORD, .fields = FILE_FIELDS};
static const struct field LOGIN_FIELDS[] = {
    {"secret", &VARIABLE, "It is the variable that has the key, or in a box its placeholder.",
     true},
    {"file", &LOGIN_FILE, "Where the agent keeps it, if the variable is not set.", false},
    {"url", &URL, "The only API that it is for.", false},
    {"allow", &RULES, "In place of the agent's rules.", false},
    {0},
};
static const struct shape LOGIN = {SHAPE_RECORD, .fields = LOGIN_FIELDS, .check = check_login};
static const struct shape LOGINS = {SHAPE_LIST, .min = 1, .max = 16, .item = &LOGIN};

static const struct field ROW_FIELDS[] = {
    {"program", &PROGRAM, "It is the agent's name on your PATH.", true},
    {"package", &NAME, "A file that marks the top of its installation.", false},
    {"install", &LINE, "The command that installs it.", false},
    {"args", &ARGS, "Arguments that come before yours.", false},
    {"memory", &SIZE, "The box's memory, unless something else says.", false},
    {"url", &URL, "It is the base URL of the model's API.", true},
    {"url_variable", &VARIABLE, "The variable that gives another.", false},
    {"allow", &RULES, "Network rules for the usual URL.", false},
    {"logins", &LOGINS, "It lists where a key may be, such as [{secret: API_KEY}].", true},
    {"log_in", &LINE, "What to do without one, as the start of a sentence.", false},
    {"env", &ENV, "Variables for the box.", false},
    {"pass", &VARIABLES, "Variables of yours that the box gets.", false},
    {"files", &FILES, "Files for the box's home.", false},
    {"history", &HOME_PATHS, "What is kept of the box's home.", false},
    {0},
};
static const struct shape ROW = {SHAPE_RECORD, .fields = ROW_FIELDS};
static const struct shape ROWS = {SHAPE_MAP, .max = MAX_ITEMS, .key = &NAME, .item = &ROW};
static const struct shape VERSION = {SHAPE_INTEGER, "1, the only version that this hutch reads",
                                     .min = 1, .max = 1};
static const struct field TOP_FIELDS[] = {
    {"agents", &ROWS, "Agents by name.", false},
    {"version", &VERSION, "The version of this format.", false},
    {0},
};
static const struct shape TOP = {SHAPE_RECORD, .fields = TOP_FIELDS};

json_t *rows_parse(struct slice yaml, const char *name, struct err *e)
{
    AUTO_YAML_TREE struct yaml_tree tree = {.name = name};
    struct spot fault = {0};
    if (yaml_tree_read(&tree, yaml, e) < 0)
        return NULL;
    if (tree.root && shape_check(&TOP, tree.root, "the file", &fault, e) < 0) {
        yaml_tree_blame(&tree, fault, e);
        return NULL;
    }
    json_t *rows = json_object_get(tree.root, "agents");
    return json_is_object(rows) ? json_incref(rows) : json_object();
}
