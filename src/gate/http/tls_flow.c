#include "gate/http/tls_flow.h"

#include "base/mem.h"

#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int carrier_read(BIO *bio, char *out, int size)
{
    struct tls_flow *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    ssize_t n = 0;
    if (!tls->carrier_ended)
        n = tls->carrier->ops->read(tls->carrier, (uint8_t *)out, (size_t)size);
    tls->carrier_ended = n == 0;
    /* OpenSSL is never told of the end: it would refuse to write any more, and a half-close must
     * leave the other direction open. */
    if (n == 0 || n == FLOW_WAIT)
        BIO_set_retry_read(bio);
    return n > 0 ? (int)n : -1;
}

static int carrier_write(BIO *bio, const char *bytes, int size)
{
    struct tls_flow *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    ssize_t n = tls->carrier->ops->write(tls->carrier, slice_of(bytes, (size_t)size));
    if (n == FLOW_WAIT)
        BIO_set_retry_write(bio);
    return n > 0 ? (int)n : -1;
}

static long carrier_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO *carrier_bio(struct tls_flow *tls)
{
    static BIO_METHOD *method;
    if (!method) {
        method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "flow");
        if (!method)
            abort();
        BIO_meth_set_read(method, carrier_read);
        BIO_meth_set_write(method, carrier_write);
        BIO_meth_set_ctrl(method, carrier_control);
    }
    BIO *bio = BIO_new(method);
    if (!bio)
        abort();
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    return bio;
}

/* OpenSSL's queue of errors is shared by every connection, so each call here leaves it empty. */
static int wait_or_fail(struct tls_flow *tls, int error)
{
    if (error == SSL_ERROR_WANT_WRITE || (error == SSL_ERROR_WANT_READ && !tls->carrier_ended))
        return FLOW_WAIT;
    /* When only the carrier refuses a write, what the peer said before may still be read. */
    tls->failed |= error == SSL_ERROR_SSL;
    ERR_clear_error();
    return FLOW_FAILED;
}

static ssize_t tls_read(struct flow *flow, uint8_t *out, size_t size)
{
    struct tls_flow *tls = (struct tls_flow *)flow;
    size_t taken;
    if (tls->failed)
        return FLOW_FAILED;
    if (SSL_read_ex(tls->ssl, out, size, &taken))
        return (ssize_t)taken;
    int error = SSL_get_error(tls->ssl, 0);
    tls->was_cut = error == SSL_ERROR_WANT_READ && tls->carrier_ended;
    return tls->was_cut || error == SSL_ERROR_ZERO_RETURN ? 0 : wait_or_fail(tls, error);
}

static ssize_t tls_write(struct flow *flow, struct slice bytes)
{
    struct tls_flow *tls = (struct tls_flow *)flow;
    size_t taken;
    if (tls->failed)
        return FLOW_FAILED;
    if (SSL_write_ex(tls->ssl, bytes.ptr, bytes.len, &taken))
        return (ssize_t)taken;
    return wait_or_fail(tls, SSL_get_error(tls->ssl, 0));
}

static int tls_finish(struct flow *flow)
{
    struct tls_flow *tls = (struct tls_flow *)flow;
    if (!tls->failed && !tls->omits_goodbye && !tls->said_goodbye) {
        int result = SSL_shutdown(tls->ssl);
        if (result < 0)
            return wait_or_fail(tls, SSL_get_error(tls->ssl, result));
        tls->said_goodbye = true;
    }
    return tls->carrier->ops->finish(tls->carrier);
}

static void tls_close(struct flow *flow, bool reset)
{
    struct tls_flow *tls = (struct tls_flow *)flow;
    SSL_free(tls->ssl);
    flow_close(&tls->carrier, reset);
    free(tls->refusal);
    free(tls);
}

static const struct flow_ops TLS_OPS = {
    .read = tls_read, .write = tls_write, .finish = tls_finish, .close = tls_close};

SSL_CTX *tls_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) /* the host may ask for more */
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context,
                        SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

struct tls_flow *tls_flow_wrap(struct conn *conn, struct flow **carrier, SSL_CTX *context)
{
    struct tls_flow *tls = mem_zalloc(sizeof *tls);
    *tls = (struct tls_flow){
        .flow = {&TLS_OPS}, .carrier = *carrier, .conn = conn, .ssl = SSL_new(context)};
    if (!tls->ssl)
        abort();
    BIO *bio = carrier_bio(tls);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_app_data(tls->ssl, tls);
    *carrier = &tls->flow;
    return tls;
}

void tls_flow_refuse(struct tls_flow *tls, const char *cause)
{
    if (!tls->refusal)
        tls->refusal = mem_zalloc(sizeof *tls->refusal);
    snprintf(tls->refusal->cause, sizeof tls->refusal->cause, "%s", cause);
    ERR_clear_error();
}

const char *tls_error_text(unsigned long error)
{
    const char *text = error ? ERR_reason_error_string(error) : "the connection was closed";
    return text ? text : "an error that OpenSSL has no name for";
}

int tls_handshake(struct flow *flow, struct dial_failure *failure)
{
    struct tls_flow *tls = (struct tls_flow *)flow;
    unsigned long first_error = 0;
    if (!tls->refusal && !tls->failed) {
        ERR_clear_error();
        int result = SSL_do_handshake(tls->ssl);
        int error = SSL_get_error(tls->ssl, result);
        first_error = ERR_peek_error();
        if (result == 1) {
            ERR_clear_error();
            return 1;
        }
        if (error == SSL_ERROR_WANT_CLIENT_HELLO_CB || wait_or_fail(tls, error) == FLOW_WAIT)
            return 0;
    }
    tls->failed = true;
    *failure = (struct dial_failure){0};
    if (tls->refusal)
        *failure = *tls->refusal;
    else if (SSL_is_server(tls->ssl))
        tls_inner_explain(tls, first_error, failure);
    else
        tls_outer_explain(tls, first_error, failure);
    return -1;
}

unsigned tls_protocol_named(struct slice name)
{
    if (slice_equals(name, "h2"))
        return ALPN_HTTP2;
    if (slice_equals(name, "http/1.1"))
        return ALPN_HTTP1;
    /* HTTP/1.0 is what an empty offer gets too. */
    return name.len == 0 || slice_equals(name, "http/1.0") ? 0 : ALPN_OTHER;
}

unsigned tls_selected(const struct flow *flow)
{
    const unsigned char *name;
    unsigned len;
    SSL_get0_alpn_selected(((const struct tls_flow *)flow)->ssl, &name, &len);
    return tls_protocol_named(slice_of(name, len));
}

struct slice tls_alpn(unsigned protocols)
{
    static const char *const lists[] = {
        [0] = "",
        [ALPN_HTTP1] = "\10http/1.1",
        [ALPN_HTTP2] = "\2h2",
        [ALPN_HTTP1 | ALPN_HTTP2] = "\2h2\10http/1.1",
    };
    return slice_str(lists[protocols & (ALPN_HTTP1 | ALPN_HTTP2)]);
}

void tls_end_like(struct flow *flow, const struct flow *source)
{
    if (flow && source && flow->ops == &TLS_OPS && source->ops == &TLS_OPS)
        ((struct tls_flow *)flow)->omits_goodbye = ((const struct tls_flow *)source)->was_cut;
}
