/* TLS towards a box, as the host that it asked for. */
#include "gate/http/tls_flow.h"

#include "base/mem.h"
#include "gate/http/leaf.h"

#include <openssl/err.h>
#include <stdio.h>

static SSL_CTX *context;

/* Both of the extensions that we read hold one list. It is left empty if it is malformed. */
static bool find_list(SSL *ssl, unsigned extension, struct slice *list)
{
    const unsigned char *bytes;
    size_t len;
    *list = slice_of(NULL, 0);
    if (!SSL_client_hello_get0_ext(ssl, extension, &bytes, &len))
        return false;
    struct slice content = slice_of(bytes, len);
    slice_take_sized(&content, 2, list);
    return true;
}

static bool is_name_of(struct slice name, const struct host_name *host)
{
    struct host_name parsed;
    struct address address;
    struct err e;
    if (address_parse(name, &address))
        return address_equals(&address, &host->address);
    return host_parse(name, &parsed, &e) == 0 && host_equals(&parsed, host);
}

static bool check_server_name(struct tls_flow *tls)
{
    struct slice list, name = slice_str("");
    uint64_t type;
    if (!find_list(tls->ssl, TLSEXT_TYPE_server_name, &list))
        return true;
    if (slice_take_uint(&list, 1, &type) && slice_take_sized(&list, 2, &name) && list.len == 0 &&
        is_name_of(name, &tls->conn->host))
        return true;
    tls_flow_refuse(tls, "the TLS server name is not the host that was dialled");
    tls->refusal->denied = true;
    tls->refusal->denial = conn_denial(tls->conn, DENIAL_MISMATCH, "the TLS server name is %.*s",
                                       (int)min_u64(name.len, 200), name.ptr);
    return false;
}

static int on_hello(SSL *ssl, int *alert, void *unused)
{
    (void)unused;
    struct tls_flow *tls = SSL_get_app_data(ssl);
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    if (!check_server_name(tls))
        return SSL_CLIENT_HELLO_ERROR;
    struct slice list, name;
    find_list(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation, &list);
    for (tls->offer = 0; slice_take_sized(&list, 1, &name);)
        tls->offer |= tls_protocol_named(name);
    tls->has_offer = true;
    if (tls->awaits_choice)
        return SSL_CLIENT_HELLO_RETRY;
    if (leaf_use(ssl, &tls->conn->host))
        return SSL_CLIENT_HELLO_SUCCESS;
    tls_flow_refuse(tls, "the gate could not issue a certificate");
    *alert = SSL_AD_INTERNAL_ERROR;
    return SSL_CLIENT_HELLO_ERROR;
}

static int on_alpn(SSL *ssl, const unsigned char **name, unsigned char *len,
                   const unsigned char *offered, unsigned offered_len, void *unused)
{
    (void)offered, (void)offered_len, (void)unused;
    const struct tls_flow *tls = SSL_get_app_data(ssl);
    struct slice list = tls_alpn(tls->choice & tls->offer), chosen;
    if (!slice_take_sized(&list, 1, &chosen))
        return SSL_TLSEXT_ERR_NOACK;
    *name = chosen.ptr;
    *len = (unsigned char)chosen.len;
    return SSL_TLSEXT_ERR_OK;
}

int tls_inner_prepare(struct err *e)
{
    if (!context && !(context = tls_context(TLS_server_method())))
        return err_set(e, &ERR_INTERNAL, "set up TLS: %s", tls_error_text(ERR_get_error()));
    SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
    SSL_CTX_set_alpn_select_cb(context, on_alpn, NULL);
    return 0;
}

int tls_take_keys(const json_t *keys, struct err *e)
{
    return leaf_set_authority(json_text_at(keys, "ca_certificate", ""),
                              json_text_at(keys, "ca_key", ""), e);
}

void tls_wrap_inner(struct conn *conn)
{
    SSL_set_accept_state(tls_flow_wrap(conn, &conn->inner, context)->ssl);
}

int tls_await_offer(struct flow *inner, unsigned *offer, struct dial_failure *failure)
{
    struct tls_flow *tls = (struct tls_flow *)inner;
    tls->awaits_choice = true;
    if (tls_handshake(inner, failure) < 0)
        return -1;
    *offer = tls->offer;
    return tls->has_offer;
}

void tls_select(struct flow *inner, unsigned protocol)
{
    struct tls_flow *tls = (struct tls_flow *)inner;
    tls->awaits_choice = false;
    tls->choice = protocol;
}

void tls_inner_explain(const struct tls_flow *tls, unsigned long error, struct dial_failure *out)
{
    (void)tls;
    int reason = ERR_GET_REASON(error);
    bool distrusts = reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA ||
                     reason == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE ||
                     reason == SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN;
    if (distrusts)
        snprintf(out->cause, sizeof out->cause,
                 "the program rejected hutch's certificate: make it trust $SSL_CERT_FILE");
    else
        snprintf(out->cause, sizeof out->cause, "TLS with the program in the box failed: %s",
                 tls_error_text(error));
}
