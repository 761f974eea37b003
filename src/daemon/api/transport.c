#include "daemon/api/transport.h"

#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <limits.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

/* Asking for a whole record leaves nothing within TLS that the socket would not announce. */
enum { RECORD_SIZE = 16 * 1024 };

static bool use_chain(SSL_CTX *settings, const char *pem)
{
    BIO *source = BIO_new_mem_buf(pem, -1);
    X509 *leaf = PEM_read_bio_X509(source, NULL, NULL, NULL);
    bool is_good = leaf && SSL_CTX_use_certificate(settings, leaf) == 1;
    X509_free(leaf);
    for (X509 *issuer; is_good && (issuer = PEM_read_bio_X509(source, NULL, NULL, NULL));) {
        is_good = SSL_CTX_add1_chain_cert(settings, issuer) == 1;
        X509_free(issuer);
    }
    BIO_free(source);
    return is_good;
}

static bool use_key(SSL_CTX *settings, const char *pem)
{
    BIO *source = BIO_new_mem_buf(pem, -1);
    char no_passphrase[] = ""; /* or OpenSSL would ask for one on the terminal */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(source, NULL, NULL, no_passphrase);
    bool is_good = key && SSL_CTX_use_PrivateKey(settings, key) == 1 &&
                   SSL_CTX_check_private_key(settings) == 1;
    EVP_PKEY_free(key);
    BIO_free(source);
    return is_good;
}

SSL_CTX *transport_prepare_tls(const char *chain, const char *key, struct err *e)
{
    SSL_CTX *settings = SSL_CTX_new(TLS_server_method());
    const char *fault = !settings || !use_chain(settings, chain)
                            ? "--tls-cert has no usable certificate"
                        : !use_key(settings, key) ? "--tls-key is not that certificate's key"
                                                  : NULL;
    ERR_clear_error();
    if (fault) {
        SSL_CTX_free(settings);
        err_set(e, &ERR_INVALID, "%s", fault);
        err_remedy(
            e, "Give both in PEM: the server's certificate first, and a key with no passphrase.");
        return NULL;
    }
    SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION);
    SSL_CTX_set_options(settings, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(settings, 0);
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(settings, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                   SSL_MODE_RELEASE_BUFFERS);
    return settings;
}

bool transport_certifies(SSL_CTX *settings, const char *host, bool is_address)
{
    X509 *leaf = SSL_CTX_get0_certificate(settings);
    return (is_address ? X509_check_ip_asc(leaf, host, 0)
                       : X509_check_host(leaf, host, 0, 0, NULL)) == 1;
}

struct transport transport_open(int fd, SSL_CTX *settings)
{
    struct transport t = {.fd = fd, .tls = settings ? SSL_new(settings) : NULL};
    if (settings && (!t.tls || SSL_set_fd(t.tls, fd) != 1))
        abort(); /* out of memory, and plain text is no substitute */
    if (t.tls)
        SSL_set_accept_state(t.tls);
    return t;
}

static bool may_go_on(struct transport *t, int status)
{
    int error = SSL_get_error(t->tls, status);
    ERR_clear_error();
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

bool transport_receive(struct transport *t, struct buf *into, size_t most)
{
    if (!t->tls) {
        ssize_t n = fd_read_into(t->fd, into, most);
        return n > 0 || (n < 0 && (errno == EAGAIN || errno == ENOBUFS));
    }
    t->awaits_room = false;
    for (uint8_t *room; most >= RECORD_SIZE && (room = buf_reserve(into, RECORD_SIZE));
         most -= RECORD_SIZE) {
        ERR_clear_error();
        int n = SSL_read(t->tls, room, RECORD_SIZE);
        if (n <= 0) {
            t->awaits_room = SSL_want_write(t->tls);
            return may_go_on(t, n);
        }
        into->len += (size_t)n;
    }
    return true;
}

int transport_send(struct transport *t, struct buf *from)
{
    if (!t->tls)
        return fd_flush(t->fd, from);
    if (!SSL_is_init_finished(t->tls))
        return -1;
    while (from->len) {
        ERR_clear_error();
        int n = SSL_write(t->tls, from->data, (int)min_u64(from->len, INT_MAX));
        if (n <= 0)
            return may_go_on(t, n) ? 0 : -1;
        buf_consume(from, (size_t)n);
    }
    return 0;
}

void transport_finish(struct transport *t)
{
    if (t->tls && SSL_is_init_finished(t->tls))
        SSL_shutdown(t->tls);
    ERR_clear_error();
    shutdown(t->fd, SHUT_WR);
}

void transport_close(struct transport *t)
{
    SSL_free(t->tls);
    t->tls = NULL;
    fd_drop(&t->fd);
}
