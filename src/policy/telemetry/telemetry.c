/* The manifest's `telemetry` and `cost`. */
#include "policy/part.h"

#include "base/mem.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

enum { MAX_HEADERS = 16, MOST_DOLLARS = 1000000 };

static const char *const RESERVED_HEADERS[] = {
    "Connection", "Content-Encoding",  "Content-Length", "Content-Type", "Expect",
    "Host",       "Transfer-Encoding", "Upgrade",
};

/* Empty unless it is a plain http or https URL. An IPv6 address keeps its brackets. */
static struct slice host_of(const char *url)
{
    struct slice rest = slice_str(url), authority, host = {0};
    if (strpbrk(url, "?#@\\") || !(slice_skip(&rest, "http://") || slice_skip(&rest, "https://")))
        return host;
    slice_split(&rest, '/', &authority);
    const uint8_t *end =
        authority.len && *authority.ptr == '[' ? memchr(authority.ptr, ']', authority.len) : NULL;
    bool has_port;
    if (end) {
        slice_take(&authority, (size_t)(end + 1 - authority.ptr), &host);
        has_port = slice_skip(&authority, ":");
    } else {
        has_port = slice_split(&authority, ':', &host);
    }
    uint64_t port;
    bool is_valid =
        has_port ? slice_to_u64(authority, &port) && port && port <= UINT16_MAX : !authority.len;
    return is_valid ? host : (struct slice){0};
}

static bool is_loopback(struct slice host)
{
    char text[INET_ADDRSTRLEN];
    uint8_t address[4];
    return slice_equals_nocase(host, "localhost") || slice_equals(host, "[::1]") ||
           (slice_to_str(host, text, sizeof text) && inet_pton(AF_INET, text, address) == 1 &&
            address[0] == 127);
}

static int check_endpoint(const json_t *value, struct err *e)
{
    if (host_of(json_string_value(value)).len)
        return 0;
    err_set(e, &ERR_INVALID, "`endpoint` must be an http or https URL with no login and no query");
    return err_remedy(e, "Give the collector's base URL, such as http://localhost:4318, and put "
                         "credentials in `headers`.");
}

static int check_header(const json_t *value, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(RESERVED_HEADERS); i++) {
        if (strcasecmp(json_string_value(value), RESERVED_HEADERS[i]) == 0) {
            err_set(e, &ERR_INVALID, "the %s header cannot be set", RESERVED_HEADERS[i]);
            return err_remedy(e, "Leave it out.");
        }
    }
    return 0;
}

static int check_telemetry(const json_t *telemetry, struct err *e)
{
    const char *endpoint = json_text_at(telemetry, "endpoint", ""), *name;
    if (text_starts_with(endpoint, "https:") || is_loopback(host_of(endpoint)))
        return 0;
    const json_t *value;
    json_object_foreach (json_object_get(telemetry, "headers"), name, value) {
        if (json_is_object(value)) {
            err_set(e, &ERR_INVALID, "the secret in the %s header would be sent without TLS", name);
            return err_remedy(e, "Use an https endpoint, or a collector on loopback.");
        }
    }
    return 0;
}

static const struct shape ENDPOINT = {SHAPE_TEXT,    "a URL, such as http://localhost:4318",
                                      .min = 1,      .max = 2048,
                                      .rest = "!-~", .check = check_endpoint};
static const struct shape HEADER = {SHAPE_TEXT,
                                    "a header's name, such as X-Api-Key",
                                    .min = 1,
                                    .max = 128,
                                    .rest = "A-Za-z0-9_.-",
                                    .check = check_header};
static const struct shape LINE = {
    SHAPE_TEXT, "a line of printable ASCII", .min = 1, .max = 2048, .first = "!-~", .rest = " -~"};
static const struct shape ENTRY = {
    SHAPE_TEXT, "the name of a stored secret", .min = 1,
    .max = 128, .first = "A-Za-z0-9_",         .rest = "A-Za-z0-9_.-"};
static const struct field STORED_FIELDS[] = {
    {"store", &ENTRY, "An entry made with `hutch secret set`.", true},
    {"prefix", &LINE, "What goes before it, such as \"Bearer \".", false},
    {0},
};
static const struct shape STORED = {SHAPE_RECORD, .min = 1, .fields = STORED_FIELDS};
static const struct shape VALUE = {SHAPE_EITHER, .item = &LINE, .record = &STORED};
static const struct shape HEADERS = {SHAPE_MAP, .max = MAX_HEADERS, .key = &HEADER, .item = &VALUE};
static const struct shape SIGNAL = {SHAPE_WORD,
                                    .words = (const char *const[]){"traces", "logs", NULL}};
static const struct shape SIGNALS = {SHAPE_LIST, .min = 1, .max = 2, .item = &SIGNAL};
static const struct shape PEM = {SHAPE_TEXT, "certificates in PEM", .min = 1, .max = 65536};
static const struct field TELEMETRY_FIELDS[] = {
    {"endpoint", &ENDPOINT, "The base URL of an OTLP/HTTP collector.", true},
    {"headers", &HEADERS, "Each is text, or {store: NAME} for a stored secret.", false},
    {"content", &SWITCH_SHAPE, "Also export commands, paths and arguments.", false},
    {"signals", &SIGNALS, "What the collector takes; by default traces and logs.", false},
    {"ca", &PEM, "Certificates to trust in place of the system's.", false},
    {0},
};
const struct shape TELEMETRY_SHAPE = {SHAPE_RECORD, .min = 1, .fields = TELEMETRY_FIELDS,
                                      .check = check_telemetry};

static const struct shape DOLLARS = {SHAPE_NUMBER, .max = MOST_DOLLARS};
static const struct field COST_FIELDS[] = {
    {"box_hour", &DOLLARS, "Dollars for each hour that a box runs; 0 by default.", false},
    {0},
};
const struct shape COST_SHAPE = {SHAPE_RECORD, .fields = COST_FIELDS};
