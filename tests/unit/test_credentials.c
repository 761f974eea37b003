#include "support.h"

#include "base/text.h"
#include "gate/inspect/credentials.h"

#define KEY "hutch-secret-KEY-placeholder"
#define KEY2 "hutch-secret-KEY2-placeholder"
#define THEIRS "ghp_16C7e42F292c6912E7710c838347Ae178B4a"

static const struct secret_binding SWAPPED = {.name = "KEY"};
static const struct host_name HOST = {.text = "api.test"};
static struct box box = {.id = "b"};

/* One request: its target and then its headers, a line each. Basic is written {USER:PASSWORD}. */
struct trial {
    struct bound bound;
    struct message request;
    struct shelf shelf;
    struct complaint why;
};

#define AUTO_TRIAL __attribute__((cleanup(trial_drop)))

static void trial_drop(struct trial *trial)
{
    shelf_free(&trial->shelf);
}

static struct trial trial_of(const struct secret_binding *binding, const char *text)
{
    struct trial t = {.bound = {&box, &HOST, 1, {binding}}, .request.method = slice_str("GET")};
    struct slice lines = slice_str(text);
    for (slice_split(&lines, '\n', &t.request.target); lines.len;) {
        struct http_header *header = &t.request.headers[t.request.header_count++];
        slice_split(&lines, '\n', &header->value);
        slice_split(&header->value, ':', &header->name);
        header->value = slice_trim(header->value);
        if (!header->value.len || header->value.ptr[0] != '{')
            continue;
        AUTO_BUF struct buf basic = {.max = KIB(1)};
        buf_printf(&basic, "Basic ");
        text_base64_encode(&basic, slice_of(header->value.ptr + 1, header->value.len - 2));
        header->value = shelf_keep(&t.shelf, buf_slice(&basic));
    }
    return t;
}

static bool inject(struct trial *t, bool secure)
{
    struct scrubber scrubber = {0};
    AUTO_JSON json_t *used = json_array();
    const struct injection how = {secure, true, 1000, &t->shelf, &scrubber, used};
    bool done = credentials_inject(&t->bound, &how, &t->request, &t->why);
    scrub_free(&scrubber);
    return done;
}

static void assert_becomes(const struct secret_binding *binding, bool secure, const char *given,
                           const char *expected)
{
    AUTO_TRIAL struct trial t = trial_of(binding, given);
    AUTO_TRIAL struct trial wanted = trial_of(binding, expected);
    assert_true(inject(&t, secure));
    assert_slice(t.request.target, wanted.request.target);
    assert_int_equal(t.request.header_count, wanted.request.header_count);
    for (size_t i = 0; i < t.request.header_count; i++) {
        assert_slice(t.request.headers[i].name, wanted.request.headers[i].name);
        assert_slice(t.request.headers[i].value, wanted.request.headers[i].value);
    }
}

static bool is_admitted(const struct secret_binding *binding, const char *text)
{
    AUTO_TRIAL struct trial t = trial_of(binding, text);
    bool admitted = credentials_are_ours(&t.bound, &t.request, &t.why);
    assert_null(strstr(t.why.text, THEIRS));
    return admitted;
}

static void a_placeholder_is_swapped_in_headers_and_in_basic(void **state)
{
    assert_becomes(&SWAPPED, true,
                   "/\nAuthorization: Bearer " KEY "\nX-Own: " KEY "," KEY "\nCookie: a=" KEY,
                   "/\nAuthorization: Bearer s/3+\nX-Own: s/3+,s/3+\nCookie: a=s/3+");
    assert_becomes(&SWAPPED, true, "/\nAuthorization: {git:" KEY "}",
                   "/\nAuthorization: {git:s/3+}");
    assert_becomes(&SWAPPED, true, "/\nAuthorization: {" KEY ":}", "/\nAuthorization: {s/3+:}");
}

static void it_stays_wherever_it_could_be_read_back(void **state)
{
    static const char unchanged[] =
        "/" KEY "?key=" KEY "\nUser-Agent: " KEY "\nREFERER: " KEY "\nAccept-Language: " KEY
        "\nContent-Type: " KEY "\nX_Request_Id: " KEY "\ntraceparent: " KEY "\nOrigin: {a:" KEY
        "}\nx-amz-meta-note: " KEY "\nSec-WebSocket-Protocol: " KEY "\nX-Longer: " KEY "2 x" KEY
        "\nX-Other: " KEY2;
    assert_becomes(&SWAPPED, true, unchanged, unchanged);
}

static void plain_http_gets_a_secret_only_where_that_is_allowed(void **state)
{
    struct secret_binding binding = {.name = "KEY", .position = SECRET_HEADER, .key = "X-Key"};
    assert_becomes(&SWAPPED, false, "/\nX-Key: " KEY, "/\nX-Key: " KEY);
    assert_becomes(&binding, false, "/", "/");
    binding.allows_plain_http = true;
    assert_becomes(&binding, false, "/", "/\nX-Key: s/3+");
}

static void a_declared_position_is_always_set_and_only_once(void **state)
{
    struct secret_binding binding = {.name = "KEY", SECRET_HEADER, "X-Own", .prefix = "Key "};
    assert_becomes(&binding, true, "/\nx-own: a\nB: " KEY "\nX_Own: b",
                   "/\nB: " KEY "\nX-Own: Key s/3+");
    binding = (struct secret_binding){.name = "KEY", SECRET_BASIC, "git"};
    assert_becomes(&binding, true, "/\nauthorization: x", "/\nAuthorization: {git:s/3+}");
    binding = (struct secret_binding){.name = "KEY", SECRET_QUERY, "k"};
    assert_becomes(&binding, true, "/@s%2fp", "/@s%2fp?k=s%2F3%2B");
    assert_becomes(&binding, true, "/?a=%2f+;b&k=1&c=&%6B=2", "/?a=%2f+;b&c=&k=s%2F3%2B");
    assert_becomes(&binding, true, "/?a;k=1", "/?a&k=s%2F3%2B");
    binding = (struct secret_binding){.name = "KEY", SECRET_POSTGRES, "app"};
    assert_becomes(&binding, true, "/\nX-Key: " KEY, "/\nX-Key: " KEY);
}

static void a_secret_that_cannot_be_used_stops_only_requests_that_need_it(void **state)
{
    static const char *const faults[][2] = {
        {"LINES", "line break"}, {"NUL", "control"}, {"OLD", "expired"}, {"GONE", "no value"}};
    for (size_t i = 0; i < ARRAY_LEN(faults); i++) {
        struct secret_binding binding = {.name = faults[i][0]};
        assert_becomes(&binding, true, "/\nA: b", "/\nA: b");
        AUTO_FREE char *text = mem_format("/\nX-Key: %s", policy_placeholder(binding.name).text);
        AUTO_TRIAL struct trial t = trial_of(&binding, text);
        assert_false(inject(&t, true));
        assert_non_null(strstr(t.why.text, faults[i][1]));
    }
}

static void placeholders_cannot_swell_a_head_without_bound(void **state)
{
    const struct secret_binding binding = {.name = "LONG"};
    for (size_t times = 3; times <= 5; times += 2) {
        AUTO_BUF struct buf text = {.max = KIB(1)};
        buf_printf(&text, "/");
        append_repeated(&text, "\nX-Key: hutch-secret-LONG-placeholder", times);
        AUTO_TRIAL struct trial t = trial_of(&binding, buf_str(&text));
        assert_int_equal(inject(&t, true), times == 3);
    }
}

static void what_ordinary_clients_send_is_admitted(void **state)
{
    static const char *const ordinary[] = {
        "/info/refs?service=git-upload-pack&page_token=" THEIRS "&max_tokens=5",
        "/?key=" KEY "&access_token=&api_key=%2A%2A%2A%2A",
        "/\nIdempotency-Key: " THEIRS "\nSec-WebSocket-Key: " THEIRS "\nX-CSRF-Token: " THEIRS,
        "/\nAuthorization: Bearer " KEY "\nx-api-key: " KEY2,
        "/\nAuthorization: Token token=\"" KEY "\"",
        "/\nAuthorization: Key " KEY ":" KEY2,
        "/\nAuthorization: Bearer\nPrivate-Token:",
        "/\nAuthorization: {x-access-token:" KEY "}",
        "/\nAuthorization: {someone.with.a.long.name1@corp.test:" KEY "}",
        "/\nAuthorization: {" KEY ":x-oauth-basic}",
        "/\nAuthorization: {" KEY ":}",
        "/\nSec-WebSocket-Protocol: graphql-ws, v2.bearer, openai-insecure-api-key." KEY,
        "/\nCookie: token=" KEY "; __cf_bm=" THEIRS,
    };
    for (size_t i = 0; i < ARRAY_LEN(ordinary); i++)
        if (!is_admitted(&SWAPPED, ordinary[i]))
            fail_msg("refused: %s", ordinary[i]);
}

static void another_credential_is_refused_unless_that_is_allowed(void **state)
{
    static const char *const foreign[] = {
        "/?access_token=" THEIRS,
        "/?a=1;KEY=" THEIRS,
        "/?key=" KEY "&api%5Fkey=" THEIRS,
        "/\nAuthorization: Bearer " THEIRS,
        "/\nAuthorization: Bearer short",
        "/\nProxy-Authorization: {a:b}",
        "/\nX_API_KEY: " THEIRS,
        "/\nx-goog-api-key: " THEIRS,
        "/\nPrivate-Token: " THEIRS,
        "/\nSec-WebSocket-Protocol: realtime, openai-insecure-api-key." THEIRS,
        "/\nSec-WebSocket-Protocol: openai-insecure-api-key." THEIRS "." KEY,
        "/\nSec-WebSocket-Protocol: base64url.bearer.authorization.k8s.io." THEIRS ", v4",
        "/\nCookie: a=" KEY "; session=" THEIRS,
        "/\nCookie: __cf_bm=1, session=" THEIRS,
        "/\nAuthorization: Bearer " KEY "\nAuthorization: Bearer " THEIRS,
        "/\nAuthorization: Bearer " KEY "\nx-api-key: " THEIRS,
        "/\nAuthorization: Bearer " KEY ", Bearer " THEIRS,
        "/\nAuthorization: Bearer short " KEY,
        "/\nAuthorization: Bearer " THEIRS KEY,
        "/\nAuthorization: " THEIRS " " KEY,
        "/\nAuthorization: {" THEIRS ":" KEY "}",
        "/\nAuthorization: {" THEIRS ":}",
        "/\nAuthorization: {" KEY ":" THEIRS "}",
        "/\nAuthorization: Basic YTpiYw",
    };
    const struct secret_binding lenient = {.name = "KEY", .allows_foreign_credentials = true};
    for (size_t i = 0; i < ARRAY_LEN(foreign); i++)
        if (is_admitted(&SWAPPED, foreign[i]) || !is_admitted(&lenient, foreign[i]))
            fail_msg("misjudged: %s", foreign[i]);
}

static void a_declared_position_counts_as_a_credential(void **state)
{
    struct secret_binding binding = {.name = "KEY", SECRET_HEADER, "X-Own", .prefix = "v=1, "};
    assert_true(is_admitted(&binding, "/?own=1\nX-Own: v=1, " KEY));
    assert_false(is_admitted(&binding, "/\nx_own: " THEIRS));
    binding = (struct secret_binding){.name = "KEY", SECRET_QUERY, "own"};
    assert_true(is_admitted(&binding, "/?own=" KEY "\nX-Own: 1"));
    assert_false(is_admitted(&binding, "/?own=" THEIRS));
    binding = (struct secret_binding){.name = "KEY", SECRET_BASIC, THEIRS};
    assert_true(is_admitted(&binding, "/\nAuthorization: {" THEIRS ":" KEY "}"));
}

static void a_cookie_is_admitted_where_it_was_set(void **state)
{
    const struct box neighbour = {.id = "other"};
    const struct host_name elsewhere = {.text = "else.test"};
    credentials_note_cookie(&neighbour, &HOST, slice_str("id=1"));
    credentials_note_cookie(&box, &elsewhere, slice_str("id=1"));
    assert_false(is_admitted(&SWAPPED, "/\nCookie: id=1"));
    credentials_note_cookie(&box, &HOST, slice_str("id=\"1\"; Path=/"));
    assert_false(is_admitted(&SWAPPED, "/\nCookie: id=2"));
    for (int i = 0; i < 2 * COOKIES_KEPT; i++) {
        AUTO_FREE char *cookie = mem_format("n=%d", i);
        credentials_note_cookie(&box, &HOST, slice_str(cookie));
        assert_true(is_admitted(&SWAPPED, "/\nCookie: id=1"));
    }
    assert_false(is_admitted(&SWAPPED, "/\nCookie: n=0"));
    exchange_forget_box(&box);
    exchange_forget_box(&neighbour);
    assert_false(is_admitted(&SWAPPED, "/\nCookie: id=1"));
}

int main(void)
{
    AUTO_BUF struct buf longest = {.max = CREDENTIAL_MAX};
    append_repeated(&longest, "x", CREDENTIAL_MAX);
    AUTO_JSON json_t *secrets = json_pack(
        "{s{ss,si},s{ss},s{ss},s{ss#},s{ss,si},s{ss}}", "KEY", "value", "s/3+", "expires_at", 1001,
        "KEY2", "value", "two", "LINES", "value", "a\r\nB: c", "NUL", "value", "a\0b", 3, "OLD",
        "value", "old", "expires_at", 1000, "LONG", "value", buf_str(&longest));
    box.secrets = secrets;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_placeholder_is_swapped_in_headers_and_in_basic),
        cmocka_unit_test(it_stays_wherever_it_could_be_read_back),
        cmocka_unit_test(plain_http_gets_a_secret_only_where_that_is_allowed),
        cmocka_unit_test(a_declared_position_is_always_set_and_only_once),
        cmocka_unit_test(a_secret_that_cannot_be_used_stops_only_requests_that_need_it),
        cmocka_unit_test(placeholders_cannot_swell_a_head_without_bound),
        cmocka_unit_test(what_ordinary_clients_send_is_admitted),
        cmocka_unit_test(another_credential_is_refused_unless_that_is_allowed),
        cmocka_unit_test(a_declared_position_counts_as_a_credential),
        cmocka_unit_test(a_cookie_is_admitted_where_it_was_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
