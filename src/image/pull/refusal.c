/* What to tell the user of a failed request. It names hosts, and never a URL or a proxy's setting,
 * since either may hold a secret. */
#include "image/pull/fetch.h"

#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct quotation {
    char text[220];
};

static struct quotation quote_complaint(const struct fetch *f)
{
    struct quotation out = {""};
    const struct buf *complaint = &f->transfer.complaint;
    AUTO_JSON json_t *body = complaint->len && !f->discreet && !f->strayed
                                 ? json_parse(buf_slice(complaint), &(struct err){0})
                                 : NULL;
    const char *message =
        json_text_at(json_array_get(json_object_get(body, "errors"), 0), "message", NULL);
    if (message)
        snprintf(out.text, sizeof out.text, ": %.200s", message);
    return out;
}

static int explain_status(const struct fetch *f, const char *host, struct err *e)
{
    long status = f->transfer.status;
    int64_t pause = transfer_retry_after_ms(&f->transfer);
    if (status == 404) {
        err_set(e, f->blob ? &ERR_REGISTRY : &ERR_NO_IMAGE, "%s does not have %s (404)", host,
                f->what);
        return err_remedy(e, "Check the name and its tag. A private image also needs a login.");
    }
    if (status == 429) {
        err_set(e, &ERR_REGISTRY, "%s is limiting requests (429)%s%s%s", host,
                pause ? ", and asks to wait " : "", pause ? units_duration(pause).text : "",
                quote_complaint(f).text);
        return err_remedy(e, "Pull again later. A login often has a higher limit.");
    }
    if ((status == 401 || status == 403) && !f->strayed) {
        err_set(e, &ERR_UNAUTHORIZED, "%s refuses %s (%ld) %s%s", host, f->what, status,
                f->discreet ? "with your login" : "without a login", quote_complaint(f).text);
        return err_remedy(e, "Check the name, or log in%s with `docker login` or `skopeo login`.",
                          f->discreet ? " again" : "");
    }
    return err_set(e, &ERR_REGISTRY, "%s answered %ld for %s%s", host, status, f->what,
                   quote_complaint(f).text);
}

static int explain_truncation(const struct fetch *f, const char *host, struct err *e)
{
    if (!f->blob)
        return err_set(e, &ERR_REGISTRY, "%s sent %s truncated", host, f->what);
    return err_set(e, &ERR_REGISTRY, "%s sent %s truncated: %" PRIu64 " of %" PRIu64 " bytes", host,
                   f->what, f->furthest, f->blob->max_size);
}

static int explain_connection(const struct fetch *f, const char *host, struct err *e)
{
    const struct transfer *t = &f->transfer;
    long number = 0, tunnel = transfer_tunnel_status(t);
    curl_easy_getinfo(t->easy, CURLINFO_OS_ERRNO, &number);
    if (tunnel >= 300)
        err_set(e, &ERR_REGISTRY, "the proxy answered %ld for %s", tunnel, host);
    else
        err_set(e, &ERR_REGISTRY, "cannot reach %s%s: %s", host,
                t->proxied ? " through the proxy" : "",
                number ? strerror((int)number) : curl_easy_strerror(t->code));
    if (t->code == CURLE_SSL_CONNECT_ERROR)
        return err_remedy(e, "If the registry has no TLS, pull with --plain-http.");
    return t->proxied ? err_remedy(e, "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY.") : -1;
}

int fetch_explain(const struct fetch *f, struct err *e)
{
    const struct transfer *t = &f->transfer;
    struct host_text host = origin_text(&f->origin);
    if (t->status >= 300 && (t->status != 416 || !f->blob))
        return explain_status(f, host.text, e);
    if (t->code == CURLE_OPERATION_TIMEDOUT) {
        err_set(e, &ERR_REGISTRY, "%s has stalled: next to nothing of %s came for %s", host.text,
                f->what, units_duration(f->client->timeout).text);
        return err_remedy(e, "Pull again to go on from there; HUTCH_PULL_TIMEOUT sets the wait.");
    }
    if (t->code == CURLE_PEER_FAILED_VERIFICATION) {
        err_set(e, &ERR_REGISTRY, "the certificate of %s is not trusted: %s", host.text, t->detail);
        return err_remedy(e, "If it has an authority of its own, give that with --ca FILE.");
    }
    return t->status ? explain_truncation(f, host.text, e) : explain_connection(f, host.text, e);
}
