#include "cli/approvals/requests.h"

#include "cli/fields.h"

json_t *requests_list(struct conn *conn, const char *box, bool all, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/approvals");
    api_query(&url, "box", box);
    api_query(&url, "all", all ? "true" : NULL);
    return api_list(conn, &url, e);
}

static struct buf request_url(const char *id, const char *suffix)
{
    return api_item_url("/v1/approvals/", id, suffix);
}

json_t *request_fetch(struct conn *conn, const char *id, struct err *e)
{
    AUTO_BUF struct buf url = request_url(id, "");
    return api_call(conn, API_GET, &url, NULL, e);
}

json_t *request_answer(struct conn *conn, const char *id, bool approves, bool for_session,
                       struct err *e)
{
    AUTO_BUF struct buf url = request_url(id, approves ? "/approve" : "/reject");
    AUTO_JSON json_t *body = approves ? json_pack("{s:b}", "for_session", for_session) : NULL;
    return api_call(conn, API_POST_ONCE, &url, body, e);
}

static void put_member(struct buf *out, const json_t *request, const char *key)
{
    for (const char *c = field_text(request, key); *c; c++)
        buf_printf(out, *c >= ' ' && *c <= '~' && *c != '\\' ? "%c" : "\\x%02x", (uint8_t)*c);
}

void request_put_wish(struct buf *out, const json_t *request)
{
    static const struct {
        const char *kind, *wish;
    } wishes[] = {
        {"host", "to make a connection to"}, {"rule", "to reach, for the rest of its life,"},
        {"tool", "to call the tool"},        {"command", "to run the command"},
        {"file", "to make the file call"},   {"budget", "for more budget:"},
    };
    const char *wish = "for";
    for (size_t i = 0; i < ARRAY_LEN(wishes); i++)
        if (field_is(request, "kind", wishes[i].kind))
            wish = wishes[i].wish;
    buf_printf(out, "box ");
    put_member(out, request, "box");
    buf_printf(out, " asks %s ", wish);
    put_member(out, request, "subject");
}

static void put_context(struct buf *out, const json_t *request)
{
    static const char *const rows[][2] = {
        {"box_name", "name"},    {"profile", "profile"},         {"principal", "principal"},
        {"on_behalf_of", "for"}, {"session", "session"},         {"workflow", "workflow"},
        {"by", "answered by"},   {"holds_until", "holds until"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        if (!*field_text(request, rows[i][0]))
            continue;
        buf_printf(out, "  %-12s", rows[i][1]);
        put_member(out, request, rows[i][0]);
        buf_printf(out, "\n");
    }
}

/* Jansson leaves DEL as it is. */
static int put_indented(const char *text, size_t len, void *out)
{
    for (size_t i = 0; i < len; i++)
        buf_printf(out, text[i] == '\n' ? "\n  " : text[i] == 0x7f ? "\\u007F" : "%c", text[i]);
    return 0;
}

static void put_arguments(struct buf *out, const json_t *arguments)
{
    size_t flags = JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
    /* Indenting what is nested deeply could fill any buffer. */
    if (json_dumpb(arguments, NULL, 0, flags | JSON_INDENT(2)) < REQUEST_TEXT_MAX / 4)
        flags |= JSON_INDENT(2);
    buf_printf(out, "  ");
    json_dump_callback(arguments, put_indented, out, flags);
    buf_printf(out, "\n");
}

void request_put_text(struct buf *out, const json_t *request)
{
    put_member(out, request, "id");
    buf_printf(out, "  ");
    put_member(out, request, "state");
    if (field_is(request, "state", "waiting"))
        buf_printf(out, ", %s left", field_time_from_now(request, "expires_at").text);
    buf_printf(out, "\n  ");
    request_put_wish(out, request);
    buf_printf(out, "\n");
    put_context(out, request);
    put_arguments(out, json_object_get(request, "arguments"));
}
