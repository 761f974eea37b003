#include "duct/tls.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_SIZE = 16 * 1024, MAX_CERTIFICATES = 2048, READS_PER_TURN = 64 };

struct tls {
    SSL *ssl;
    int fd;
    struct tls_key peer;
    bool is_stranger;
    struct watch readable, writable;
};

static EVP_PKEY *load_secret(const struct tls_secret *secret)
{
    /* In a pod, OpenSSL's settings would be the image's. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    return EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, secret->bytes,
                                        sizeof secret->bytes);
}

static bool format_key(const EVP_PKEY *key, struct tls_key *out)
{
    uint8_t bytes[TLS_KEY_SIZE];
    size_t len = sizeof bytes;
    if (!key || !EVP_PKEY_is_a(key, "ED25519") || !EVP_PKEY_get_raw_public_key(key, bytes, &len))
        return false;
    AUTO_BUF struct buf text = {.max = sizeof out->text};
    text_hex_encode(&text, slice_of(bytes, len));
    return slice_to_str(buf_slice(&text), out->text, sizeof out->text);
}

static const char *last_failure(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return reason ? reason : "no reason was given";
}

int tls_key_of(const struct tls_secret *secret, struct tls_key *out, struct err *e)
{
    EVP_PKEY *key = load_secret(secret);
    bool made = format_key(key, out);
    EVP_PKEY_free(key);
    return made ? 0 : err_set(e, &ERR_INTERNAL, "cannot make a key: %s", last_failure());
}

bool tls_key_parse(const char *text, struct tls_key *out)
{
    size_t len = sizeof out->text - 1;
    return strspn(text, "0123456789abcdef") == len &&
           slice_to_str(slice_str(text), out->text, sizeof out->text);
}

/* The handshake goes on to prove that the peer holds the certificate's key. */
static int check_peer(X509_STORE_CTX *store, void *unused)
{
    (void)unused;
    struct tls *t =
        SSL_get_app_data(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
    struct tls_key shown;
    t->is_stranger = !format_key(X509_get0_pubkey(X509_STORE_CTX_get0_cert(store)), &shown) ||
                     strcmp(shown.text, t->peer.text) != 0;
    if (t->is_stranger)
        X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    return !t->is_stranger;
}

static bool use_key(SSL_CTX *identity, EVP_PKEY *key)
{
    X509 *carrier = X509_new();
    bool used = carrier && X509_gmtime_adj(X509_getm_notBefore(carrier), 0) &&
                X509_gmtime_adj(X509_getm_notAfter(carrier), 0) && X509_set_pubkey(carrier, key) &&
                X509_sign(carrier, key, NULL) && SSL_CTX_use_certificate(identity, carrier) &&
                SSL_CTX_use_PrivateKey(identity, key);
    X509_free(carrier);
    return used;
}

SSL_CTX *tls_identity(const struct tls_secret *secret, struct err *e)
{
    EVP_PKEY *key = load_secret(secret);
    SSL_CTX *identity = key ? SSL_CTX_new(TLS_method()) : NULL;
    bool made = identity && SSL_CTX_set_min_proto_version(identity, TLS1_3_VERSION) &&
                SSL_CTX_set_num_tickets(identity, 0) && use_key(identity, key);
    EVP_PKEY_free(key);
    if (!made) {
        SSL_CTX_free(identity);
        err_set(e, &ERR_INTERNAL, "cannot set up TLS: %s", last_failure());
        return NULL;
    }
    SSL_CTX_set_verify(identity, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_cert_verify_callback(identity, check_peer, NULL);
    SSL_CTX_set_max_cert_list(identity, MAX_CERTIFICATES);
    SSL_CTX_set_session_cache_mode(identity, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(identity, SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(identity, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
                                   SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
    /* Or a peer that sent nothing but TLS's own messages would keep one read going for ever. */
    SSL_CTX_clear_mode(identity, SSL_MODE_AUTO_RETRY);
    return identity;
}

struct tls *tls_open(SSL_CTX *identity, int fd, bool dials, const struct tls_key *peer,
                     struct task *owner)
{
    struct tls *t = mem_zalloc(sizeof *t);
    *t = (struct tls){.ssl = SSL_new(identity), .fd = fd, .peer = *peer};
    if (!t->ssl || !SSL_set_fd(t->ssl, fd) || !SSL_set_app_data(t->ssl, t))
        abort();
    if (dials)
        SSL_set_connect_state(t->ssl);
    else
        SSL_set_accept_state(t->ssl);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    watch_init(&t->readable, fd, EV_READ, owner);
    watch_init(&t->writable, fd, EV_WRITE, owner);
    watch_enable(&t->readable, true);
    return t;
}

static void begin_call(void)
{
    ERR_clear_error();
    errno = 0;
}

/* 0 if the call only has to wait. */
static int explain(struct tls *t, int result, struct err *e)
{
    int errnum = errno, failure = SSL_get_error(t->ssl, result);
    if (failure == SSL_ERROR_WANT_READ || failure == SSL_ERROR_WANT_WRITE)
        return 0;
    if (t->is_stranger)
        return err_set(e, &ERR_IO, "the peer has another key than the one expected");
    if (failure == SSL_ERROR_SSL)
        return err_set(e, &ERR_IO, "TLS failed: %s", last_failure());
    errno = errnum;
    return errnum ? err_set(e, &ERR_IO, "%m") : err_set(e, &ERR_IO, "the connection was closed");
}

int tls_shake(struct tls *t, struct err *e)
{
    begin_call();
    int result = SSL_do_handshake(t->ssl);
    int outcome = result == 1 ? 1 : explain(t, result, e);
    watch_enable(&t->writable, outcome == 0 && SSL_want_write(t->ssl));
    return outcome;
}

/* With room for a whole record each time, nothing is left inside OpenSSL, where no watch sees. */
int tls_read(struct tls *t, struct buf *in, struct err *e)
{
    if (!t->readable.ready)
        return 0;
    t->readable.ready = false;
    int total = 0;
    for (int i = 0; i < READS_PER_TURN && in->max - in->len >= RECORD_SIZE; i++) {
        uint8_t *room = buf_reserve(in, RECORD_SIZE);
        begin_call();
        int n = SSL_read(t->ssl, room, RECORD_SIZE);
        if (n <= 0)
            return explain(t, n, e) < 0 && !total ? -1 : total;
        in->len += (size_t)n;
        total += n;
    }
    return total;
}

int tls_write(struct tls *t, struct buf *out, struct err *e)
{
    int n = 1;
    while (out->len && n > 0) {
        begin_call();
        n = SSL_write(t->ssl, out->data, (int)out->len);
        if (n > 0)
            buf_consume(out, (size_t)n);
        else if (explain(t, n, e) < 0)
            return -1;
    }
    watch_enable(&t->writable, out->len > 0);
    return 0;
}

int tls_socket(const struct tls *t)
{
    return t->fd;
}

void tls_drop(struct tls **t)
{
    if (!*t)
        return;
    watch_drop(&(*t)->readable);
    watch_drop(&(*t)->writable);
    SSL_free((*t)->ssl);
    fd_drop(&(*t)->fd);
    mem_drop(t);
}
