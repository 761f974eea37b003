/* TLS towards an upstream, which must prove that it is the host that was allowed. */
#include "gate/http/tls_flow.h"

#include "gate/http/trust.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdio.h>

static SSL_CTX *context;

int tls_prepare(struct err *e)
{
    if (!context && !(context = tls_context(TLS_client_method())))
        return err_set(e, &ERR_INTERNAL, "set up TLS: %s", tls_error_text(ERR_get_error()));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* Without a certificate there would be nothing to verify, and that would pass. */
    if (!SSL_CTX_set_cipher_list(context, "DEFAULT:!aNULL:!eNULL:!PSK:!SRP"))
        return err_set(e, &ERR_INTERNAL, "set up TLS: %s", tls_error_text(ERR_get_error()));
    return tls_inner_prepare(e);
}

static bool expect_host(SSL *ssl, const struct host_name *host)
{
    X509_VERIFY_PARAM *wanted = SSL_get0_param(ssl);
    X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* Whatever the owner lists is trusted, even if it is not a root. */
    X509_VERIFY_PARAM_set_flags(wanted, X509_V_FLAG_PARTIAL_CHAIN);
    if (host->address.family != ADDRESS_NONE)
        return X509_VERIFY_PARAM_set1_ip(wanted, host->address.bytes,
                                         host->address.family == ADDRESS_V4 ? 4 : 16);
    return host->text[0] && X509_VERIFY_PARAM_set1_host(wanted, host->text, 0) &&
           SSL_set_tlsext_host_name(ssl, host->text);
}

void tls_wrap_outer(struct conn *conn, struct slice alpn)
{
    struct tls_flow *tls = tls_flow_wrap(conn, &conn->outer, context);
    SSL_set_connect_state(tls->ssl);
    X509_STORE *store = trust_store(json_text_at(conn->box->upstream, "ca", ""));
    if (!store || !SSL_set1_verify_cert_store(tls->ssl, store) ||
        !expect_host(tls->ssl, &conn->host) ||
        SSL_set_alpn_protos(tls->ssl, alpn.ptr, (unsigned)alpn.len) != 0)
        tls_flow_refuse(tls, "the gate could not set up TLS towards the server");
}

void tls_outer_explain(const struct tls_flow *tls, unsigned long error, struct dial_failure *out)
{
    long verdict = SSL_get_verify_result(tls->ssl);
    if (verdict == X509_V_OK) {
        snprintf(out->cause, sizeof out->cause, "TLS with the server failed: %s",
                 tls_error_text(error));
        return;
    }
    const char *fault = X509_verify_cert_error_string(verdict);
    snprintf(out->cause, sizeof out->cause, "the server's certificate is not valid: %s", fault);
    out->denied = true;
    out->denial = conn_denial(tls->conn, DENIAL_CERTIFICATE, "%s", fault);
}
