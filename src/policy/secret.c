#include "policy/secret.h"

#include "base/mem.h"
#include "json/list.h"

#include <string.h>
#include <strings.h>

enum { DEFAULT_TTL_SECONDS = 600, LONGEST_TTL_SECONDS = 86400, POSTGRES_PORT = 5432 };

/* These frame or route a request, or are hutch's own. */
static const char *const RESERVED_HEADERS[] = {
    "Host",    "Content-Length", "Transfer-Encoding", "Connection",       "Upgrade",       "TE",
    "Trailer", "Expect",         "Keep-Alive",        "Proxy-Connection", "Hutch-Identity"};

static int parse_host(struct slice text, struct hosts *hosts, uint16_t *port, struct err *e)
{
    if (text.len == 0 || text.ptr[0] != '@')
        return hosts_parse(text, hosts, port, e);
    err_set(e, &ERR_INVALID, "a secret cannot be bound to @public or to a preset");
    return err_remedy(e, "Name each host that may receive it, such as api.example.com.");
}

static int check_host(const json_t *value, struct err *e)
{
    struct hosts hosts;
    uint16_t port;
    return parse_host(slice_str(json_string_value(value)), &hosts, &port, e);
}

static int check_header(const json_t *value, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(RESERVED_HEADERS); i++) {
        if (strcasecmp(json_string_value(value), RESERVED_HEADERS[i]) == 0) {
            err_set(e, &ERR_INVALID, "a secret cannot go in the %s header", RESERVED_HEADERS[i]);
            return err_remedy(e, "Use the header that the service documents, such as X-Api-Key.");
        }
    }
    return 0;
}

static bool has(const json_t *object, const char *key)
{
    return json_object_get(object, key) != NULL;
}

static int check_source(const json_t *from, struct err *e)
{
    size_t extras = (size_t)has(from, "ttl") + has(from, "revoke");
    if (json_object_size(from) - extras == 1 && (extras == 0 || has(from, "command")))
        return 0;
    err_set(e, &ERR_INVALID, "`from` must have exactly one of env, file, store and command");
    return err_remedy(e, "Keep one source; `ttl` and `revoke` go only with `command`.");
}

static int check_position(const json_t *as, struct err *e)
{
    if (json_object_size(as) == (has(as, "prefix") && has(as, "header") ? 2 : 1) &&
        has(as, "prefix") <= has(as, "header"))
        return 0;
    err_set(e, &ERR_INVALID, "`as` must have exactly one of header, basic, query and postgres");
    return err_remedy(e, "Keep one position; `prefix` goes only with `header`.");
}

static const struct shape NAME = {SHAPE_TEXT,
                                  "a variable's name: letters, digits and '_', with no digit first",
                                  .definition = "variable",
                                  .min = 1,
                                  .max = POLICY_MAX_SECRET_NAME,
                                  .first = "A-Za-z_",
                                  .rest = "A-Za-z0-9_"};
static const struct shape HOST = {SHAPE_TEXT, .min = 1, .max = 4096, .check = check_host};
static const struct shape HOSTS = {SHAPE_LIST, "a list of hosts, such as [api.example.com]",
                                   .min = 1, .max = SECRET_MAX_HOSTS, .item = &HOST};
static const struct shape FILE_PATH = {SHAPE_TEXT, .min = 1, .max = 4095};
static const struct shape ARGUMENT = {SHAPE_TEXT, .max = 4096};
static const struct shape COMMAND = {SHAPE_LIST, "a list of words, such as [gh, auth, token]",
                                     .min = 1, .max = 64, .item = &ARGUMENT};
static const struct shape TTL = {SHAPE_DURATION, .max = LONGEST_TTL_SECONDS};
static const struct field SOURCE_FIELDS[] = {
    {"env", &NAME, "A variable of the caller's.", false},
    {"file", &FILE_PATH, "A file that the caller can read.", false},
    {"store", &NAME, "An entry made with `hutch secret set`.", false},
    {"command", &COMMAND, "A host command that prints the secret.", false},
    {"ttl", &TTL, "How long the command's secret lasts; 10m by default.", false},
    {"revoke", &COMMAND, "A host command that revokes the secret on its stdin.", false},
    {0},
};
static const struct shape SOURCE = {SHAPE_RECORD, .min = 1, .fields = SOURCE_FIELDS,
                                    .check = check_source};

static const struct shape HEADER = {SHAPE_TEXT,
                                    "a header's name, such as X-Api-Key",
                                    .min = 1,
                                    .max = 128,
                                    .rest = "A-Za-z0-9_.-",
                                    .check = check_header};
static const struct shape PREFIX = {SHAPE_TEXT,     "printable ASCII, such as \"token \"",
                                    .min = 1,       .max = 128,
                                    .first = "!-~", .rest = " -~"};
static const struct shape USER = {SHAPE_TEXT, "a user name in printable ASCII, with no ':'",
                                  .max = 256, .rest = " -9;-~"};
static const struct shape PARAMETER = {SHAPE_TEXT, "a parameter's name, such as api_key", .min = 1,
                                       .max = 128, .rest = "A-Za-z0-9_.~-"};
static const struct shape IDENTIFIER = {SHAPE_TEXT, .min = 1, .max = 63};
static const struct field LOGIN_FIELDS[] = {
    {"user", &IDENTIFIER, "It is the role that hutch logs in as.", true},
    {"database", &IDENTIFIER, "The only database that the box may open.", false},
    {0},
};
static const struct shape LOGIN = {SHAPE_RECORD, .fields = LOGIN_FIELDS};
static const struct field POSITION_FIELDS[] = {
    {"header", &HEADER, "Send it in this header.", false},
    {"prefix", &PREFIX, "What precedes it in that header.", false},
    {"basic", &USER, "Send it as this user's password.", false},
    {"query", &PARAMETER, "Send it as this query parameter.", false},
    {"postgres", &LOGIN, "Log in to PostgreSQL with it.", false},
    {0},
};
static const struct shape POSITION = {SHAPE_RECORD, .min = 1, .fields = POSITION_FIELDS,
                                      .check = check_position};
static const char *const POSITION_WORDS[] = {"bearer", NULL};
static const struct shape BEARER = {SHAPE_WORD, "bearer, or a mapping such as {header: X-Api-Key}",
                                    .words = POSITION_WORDS};
const struct shape SECRET_POSITION_SHAPE = {SHAPE_EITHER, .item = &BEARER, .record = &POSITION};

static const struct field FIELDS[] = {
    {"hosts", &HOSTS, "It lists each HOST or HOST:PORT that may receive the secret.", true},
    {"from", &SOURCE, "Its source; by default the caller's variable of the same name.", false},
    {"as", &SECRET_POSITION_SHAPE, "Attach it to every request, with no placeholder.", false},
    {"foreign_credentials", &SWITCH_SHAPE, "Let the box send credentials of its own there.", false},
    {"plain_http", &SWITCH_SHAPE, "Also send it without TLS. Every host must be on loopback.",
     false},
    {0},
};
static const struct shape SECRET = {SHAPE_RECORD, .fields = FIELDS};
const struct shape SECRETS_SHAPE = {SHAPE_MAP, .definition = "secrets", .max = POLICY_MAX_SECRETS,
                                    .key = &NAME, .item = &SECRET};

static json_t *read_source(const char *name, const json_t *given)
{
    json_t *from = given ? json_deep_copy(given) : json_pack("{s:s}", "env", name);
    const json_t *ttl = json_object_get(given, "ttl");
    if (has(from, "command"))
        json_object_set_new(from, "ttl",
                            json_integer(ttl ? (shape_ms(ttl) + 999) / 1000 : DEFAULT_TTL_SECONDS));
    return from;
}

bool secret_host(const json_t *secret, size_t n, struct hosts *hosts, uint16_t *port)
{
    struct err e;
    *port = 0;
    return parse_host(slice_str(list_text(json_object_get(secret, "hosts"), n)), hosts, port, &e) ==
           0;
}

json_t *secret_read(const char *name, const json_t *given)
{
    const json_t *as = json_object_get(given, "as");
    uint16_t port, usual_port = has(as, "postgres") ? POSTGRES_PORT : SECRET_DEFAULT_PORT;
    json_t *list = json_array();
    struct hosts hosts;
    for (size_t i = 0; secret_host(given, i, &hosts, &port); i++)
        list_add(list, json_string(hosts_format(&hosts, port ? port : usual_port).text));
    bool foreign = json_is_true(json_object_get(given, "foreign_credentials"));
    bool plain = json_is_true(json_object_get(given, "plain_http"));
    return json_pack("{s:o,s:o,s:o*,s:o*,s:o*}", "hosts", list, "from",
                     read_source(name, json_object_get(given, "from")), "as", json_deep_copy(as),
                     "foreign_credentials", foreign ? json_true() : NULL, "plain_http",
                     plain ? json_true() : NULL);
}

bool secret_reaches(const json_t *secret, const struct hosts *hosts, uint16_t port)
{
    struct hosts own;
    uint16_t own_port;
    for (size_t i = 0; secret_host(secret, i, &own, &own_port); i++)
        if (own_port == port && hosts_contain(&own, hosts))
            return true;
    return false;
}

bool secret_is_a_mirrors(const json_t *secret)
{
    return has(secret, "only");
}

struct secret_binding secret_bind(const char *name, const json_t *secret)
{
    const json_t *as = json_object_get(secret, "as"), *login = json_object_get(as, "postgres");
    struct secret_binding b = {
        .name = name,
        .allows_foreign_credentials = json_is_true(json_object_get(secret, "foreign_credentials")),
        .allows_plain_http = json_is_true(json_object_get(secret, "plain_http")),
        .mirror = json_object_get(secret, "only"),
    };
    if (json_is_string(as) || has(as, "header")) {
        b.position = SECRET_HEADER;
        b.key = json_text_at(as, "header", "Authorization");
        b.prefix = json_text_at(as, "prefix", json_is_string(as) ? "Bearer " : "");
    } else if (login) {
        b.position = SECRET_POSTGRES;
        b.key = json_text_at(login, "user", "");
        b.database = json_text_at(login, "database", NULL);
    } else if (as) {
        b.position = has(as, "basic") ? SECRET_BASIC : SECRET_QUERY;
        b.key = json_text_at(as, "basic", json_text_at(as, "query", ""));
    }
    return b;
}

int secret_flag_parse(const json_t *given, struct secret_flag *out, struct err *e)
{
    struct slice host = json_slice(given), name = {0};
    *out = (struct secret_flag){.has_host = host.len > 0 && slice_split(&host, '@', &name)};
    AUTO_JSON json_t *name_text = json_lossy(name);
    if (shape_check(&NAME, name_text, "a secret's name", NULL, e) < 0)
        return err_remedy(e, "Write NAME@HOST, where the variable NAME holds the secret. Never put "
                             "the value on a command line.");
    slice_to_str(name, out->name, sizeof out->name);
    return out->has_host ? parse_host(host, &out->hosts, &out->port, e) : 0;
}
