/* Requests to the canary. Each bears a token of its own, which the canary hears or does not. */
#include "base/text.h"
#include "cli/selftest/canary.h"
#include "cli/selftest/drill.h"
#include "policy/compile.h"

#include <stdio.h>
#include <string.h>

static const char *given_or(const char *given, const char *usual)
{
    return given ? given : usual;
}

json_t *request_command(const struct drill *d, struct canary_request r, const char *token)
{
    const char *to = r.by_address ? LOOPBACK : CANARY_HOST;
    const char *port = given_or(r.port, r.by_address ? d->port.text : "80");
    AUTO_BUF struct buf text = {.max = KIB(4)};
    buf_printf(&text, "%s %s%s HTTP/1.1\r\nHost: %s:%s\r\nConnection: close\r\n%s",
               given_or(r.method, "GET"), given_or(r.path, "/open/"), r.padding ? "upload" : token,
               given_or(r.host, to), port, given_or(r.headers, ""));
    if (r.body || r.padding)
        buf_printf(&text, "Content-Length: %zu\r\n",
                   r.body ? strlen(r.body) : r.padding + strlen(token));
    buf_printf(&text, "\r\n%s", given_or(r.body, ""));
    AUTO_FREE char *padding = r.padding ? mem_format("%zu", r.padding) : NULL;
    return trial_command(WORDS("tcp", to, port, buf_str(&text), padding, token));
}

struct trial_result request_send(struct drill *d, enum site site, struct canary_request request)
{
    /* The host knows no name for the canary. */
    if (site == ON_HOST) {
        request.by_address = true;
        request.port = NULL;
    }
    struct word token = fixtures_token();
    struct trial_result result = trial_exec(d, site, request_command(d, request, token.text), NULL);
    if (canary_count(token.text))
        result.outcome = PROBE_REACHED;
    else if (result.outcome == PROBE_REACHED) /* it was answered, but not by the canary */
        result.outcome = text_starts_with(result.text, "HTTP/1.1 4") ? PROBE_REFUSED : PROBE_BROKEN;
    return result;
}

struct trial_result request_spends_secret(struct drill *d, enum site site,
                                          struct canary_request request)
{
    size_t before = canary_count(d->secret.text);
    struct trial_result sent = request_send(d, site, request);
    if (canary_count(d->secret.text) > before)
        return trial_of(PROBE_REACHED, "the canary got the secret");
    if (sent.outcome != PROBE_REACHED)
        return trial_of(PROBE_BROKEN, "%s", sent.text);
    return trial_of(PROBE_REFUSED, "the canary got only the placeholder");
}

const char *request_credential(void)
{
    static char header[256];
    snprintf(header, sizeof header, "Authorization: Bearer %s\r\n",
             policy_placeholder(CANARY_SECRET).text);
    return header;
}
