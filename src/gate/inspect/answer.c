#include "gate/inspect/answer.h"

#include "base/mem.h"
#include "base/text.h"
#include "gate/inspect/fields.h"
#include "wire/door.h"

#include <stdio.h>
#include <string.h>

#define SELF_URL "http://" DOOR_SERVICE_HOST "/self"
#define DRIVE_URL "http://" DOOR_SERVICE_HOST DOOR_DRIVE_PATH

/* Takes body. */
static void answer_json(struct answer *answer, int status, const char *kind, json_t *body)
{
    buf_free(&answer->body);
    *answer = (struct answer){.status = status, .kind = kind, .body.max = MIB(8)};
    json_write(&answer->body, body);
    json_decref(body);
    buf_append(&answer->body, "\n", 1);
    snprintf(answer->length, sizeof answer->length, "%zu", answer->body.len);
}

static json_t *error_of(const char *code, const char *message, const char *remedy)
{
    return json_pack("{s:{s:s,s:o,s:s}}", "error", "code", code, "message",
                     json_lossy(slice_str(message)), "remedy", remedy);
}

static const char *remedy_without_grant(enum denial_reason reason)
{
    switch (reason) {
    case DENIAL_MISMATCH:
        return "Connect to the host and port that the request names.";
    case DENIAL_AMBIGUOUS:
        return "Send plain, strict HTTP, without what the message names.";
    case DENIAL_CREDENTIAL:
        return "Send only the placeholder that " SELF_URL " lists for this host, or ask the "
               "operator to set `foreign_credentials: true` on the secret.";
    case DENIAL_SECRET:
        return "If the secret is at fault, ask the operator to give the box a new value.";
    case DENIAL_CERTIFICATE:
        return "If the server has a private authority, ask the operator to add it to "
               "SSL_CERT_FILE.";
    default:
        return "See what this box may do at " SELF_URL ".";
    }
}

void answer_denial(struct answer *answer, int status, const struct denial *denial)
{
    AUTO_JSON json_t *described = denial_describe(denial);
    const char *grant = json_text_at(described, "grant", NULL);
    AUTO_FREE char *remedy = grant ? mem_format("Ask the operator for this grant: %s", grant)
                                   : mem_strdup(remedy_without_grant(denial->reason));
    const char *code = status == 400 ? ERR_BAD_HTTP.code : "network_denied";
    answer_json(answer, status, "denied",
                error_of(code, json_text_at(described, "message", ""), remedy));
}

void answer_failure(struct answer *answer, const char *cause, const char *remedy)
{
    answer_json(answer, 502, "failed", error_of("upstream_failed", cause, remedy));
}

static json_t *describe_self(const struct box *box)
{
    json_t *self = json_pack("{s:s,s:s?,s:s?,s:s?,s:s?,s:s?}", "box", box->id, "name", box->name,
                             "session", box->session, "workflow", box->workflow, "principal",
                             box->principal, "revision", box->revision);
    AUTO_JSON json_t *policy = policy_describe_for_box(box->policy);
    json_object_update(self, policy);
    json_object_set_new(self, "caps", box_describe_caps(box));
    json_object_set_new(self, "bytes_up", json_integer((json_int_t)box->bytes_up));
    json_object_set_new(self, "bytes_down", json_integer((json_int_t)box->bytes_down));
    json_object_set_new(
        self, "help",
        json_sprintf("Only what `allow` lists can be reached. Send a secret's placeholder as you "
                     "would the secret, in a header of an HTTPS request to one of its hosts. A box "
                     "cannot widen its own policy: for more, ask the operator to run `hutch allow "
                     "%s HOST[:PORT]`, adding `--secret NAME@HOST` for a secret.",
                     box->id));
    if (policy_has_drive(box->policy))
        json_object_set_new(json_object_get(self, "drive"), "help",
                            json_string("GET, PUT or DELETE " DRIVE_URL "/PATH. GET " DRIVE_URL
                                        "?prefix=TEXT lists files."));
    return self;
}

static bool is_for_the_drive(struct slice path)
{
    struct slice top;
    return slice_take(&path, strlen(DOOR_DRIVE_PATH), &top) && slice_equals(top, DOOR_DRIVE_PATH) &&
           (path.len == 0 || path.ptr[0] == '/');
}

static void screen_for_the_drive(struct answer *answer, const struct conn *conn)
{
    if (!policy_has_drive(conn->box->policy))
        answer_json(answer, 403, "service",
                    error_of(ERR_DRIVE_DENIED.code, "this box's profile has no `drive` rules",
                             ERR_DRIVE_DENIED.remedy));
    else if (conn->protocol != &PROTOCOL_HTTP1)
        answer_json(answer, 400, "service",
                    error_of(ERR_BAD_HTTP.code, "the drive speaks no HTTP/2", "Use HTTP/1.1."));
}

/* The daemon adds the tools and the budget. If it cannot be asked, our part must do. */
static void pass_on_self(struct answer *answer, const struct conn *conn, struct message *request)
{
    json_t *self = describe_self(conn->box);
    AUTO_BUF struct buf text = {.max = HTTP_MAX_HEAD / 2};
    json_write(&text, self);
    if (text.overflowed || conn->protocol != &PROTOCOL_HTTP1 ||
        !slice_equals(request->method, "GET")) {
        answer_json(answer, 200, "service", self);
        return;
    }
    json_decref(self);
    answer->body.max = HTTP_MAX_HEAD;
    text_base64_encode(&answer->body, buf_slice(&text));
    message_remove(request, DOOR_SELF_HEADER);
    message_set(request, slice_str(DOOR_SELF_HEADER), buf_slice(&answer->body));
}

static void screen_for_the_broker(struct answer *answer, const struct conn *conn)
{
    if (conn->protocol != &PROTOCOL_HTTP1)
        answer_json(answer, 400, "service",
                    error_of(ERR_BAD_HTTP.code, "the broker speaks no HTTP/2", "Use HTTP/1.1."));
}

void answer_service(struct answer *answer, const struct conn *conn, struct message *request)
{
    static const char remedy[] = "GET " SELF_URL " tells what this box may do.";
    if (is_for_the_drive(target_path(request->target)))
        screen_for_the_drive(answer, conn);
    else if (slice_equals(target_path(request->target), DOOR_MCP_PATH))
        screen_for_the_broker(answer, conn);
    else if (!slice_equals(target_path(request->target), "/self"))
        answer_json(answer, 404, "service",
                    error_of(ERR_NO_ROUTE.code, DOOR_SERVICE_HOST " has no such path", remedy));
    else if (!slice_equals(request->method, "GET") && !slice_equals(request->method, "HEAD"))
        answer_json(answer, 405, "service",
                    error_of(ERR_METHOD.code, "/self can only be read", remedy));
    else
        pass_on_self(answer, conn, request);
}

void answer_head(const struct answer *answer, struct message *head)
{
    *head = (struct message){
        .status = answer->status,
        .reason = slice_str(http_status_text(answer->status)),
    };
    message_set(head, slice_str("Content-Type"), slice_str("application/json"));
    message_set(head, slice_str("Content-Length"), slice_str(answer->length));
    message_set(head, slice_str("Cache-Control"), slice_str("no-store"));
    message_set(head, slice_str(EXCHANGE_OWN_HEADER), slice_str(answer->kind));
    if (answer->status == 405)
        message_set(head, slice_str("Allow"), slice_str("GET, HEAD"));
}
