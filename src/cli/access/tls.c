/* TLS to a remote daemon. OpenSSL is loaded only then: linking it would double every command's
 * start-up. */
#include "cli/access/remote.h"

#include "base/fd.h"
#include "base/mem.h"
#include "cli/variable.h"

#include <dlfcn.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define FUNCTIONS(X)                                                                               \
    X(OPENSSL_init_ssl);                                                                           \
    X(TLS_client_method);                                                                          \
    X(SSL_CTX_new);                                                                                \
    X(SSL_CTX_ctrl);                                                                               \
    X(SSL_CTX_set_verify);                                                                         \
    X(SSL_CTX_set_default_verify_paths);                                                           \
    X(SSL_CTX_load_verify_locations);                                                              \
    X(SSL_new);                                                                                    \
    X(SSL_free);                                                                                   \
    X(SSL_ctrl);                                                                                   \
    X(SSL_set_fd);                                                                                 \
    X(SSL_set1_host);                                                                              \
    X(SSL_connect);                                                                                \
    X(SSL_get_verify_result);                                                                      \
    X(X509_verify_cert_error_string);                                                              \
    X(SSL_read);                                                                                   \
    X(SSL_write);                                                                                  \
    X(SSL_get_error);                                                                              \
    X(SSL_shutdown);                                                                               \
    X(ERR_clear_error)

enum { RECORD_SIZE = 16 * 1024, HANDSHAKE_SECONDS = 15 };

static struct {
#define DECLARE(name) typeof(name) *name /* NOLINT(bugprone-macro-parentheses): a declarator */
    FUNCTIONS(DECLARE);
} ssl;
static SSL_CTX *settings;

struct session {
    SSL *tls;
    int outer, inner;
    struct buf up, down;
    bool inner_ended, outer_ended, is_finished, has_failed;
};

int tls_prepare_client(struct err *e)
{
    void *library = dlopen("libssl.so.3", RTLD_NOW);
    bool is_whole = library;
#define LOAD(name) is_whole = is_whole && (ssl.name = dlsym(library, #name))
    FUNCTIONS(LOAD);
    /* Our threads may still be using it when the process exits, so it must not clean up then. */
    if (!is_whole || !ssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL) ||
        !(settings = ssl.SSL_CTX_new(ssl.TLS_client_method()))) {
        err_set(e, &ERR_UNSUPPORTED, "OpenSSL 3 cannot be loaded");
        return err_remedy(e, "Install the package libssl3.");
    }
    ssl.SSL_CTX_ctrl(settings, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL);
    ssl.SSL_CTX_ctrl(settings, SSL_CTRL_MODE,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER, NULL);
    ssl.SSL_CTX_set_verify(settings, SSL_VERIFY_PEER, NULL);
    const char *own = variable_or("HUTCH_CA", NULL);
    if (own ? ssl.SSL_CTX_load_verify_locations(settings, own, NULL)
            : ssl.SSL_CTX_set_default_verify_paths(settings))
        return 0;
    err_set(e, &ERR_INVALID, "HUTCH_CA names no file of certificates");
    return err_remedy(e, "Give the daemon's authority in PEM, or unset it to use the system's.");
}

/* Returns what to wait for on the outer socket, or 0 if the call has failed for good. */
static short wanted_after(const struct session *s, int status)
{
    int error = ssl.SSL_get_error(s->tls, status);
    ssl.ERR_clear_error();
    return (short)(error == SSL_ERROR_WANT_READ    ? POLLIN
                   : error == SSL_ERROR_WANT_WRITE ? POLLOUT
                                                   : 0);
}

/* These two add what they wait for, and return whether they moved anything. */
static bool move_up(struct session *s, struct pollfd *outer, struct pollfd *inner)
{
    if (!s->up.len && !s->inner_ended) {
        ssize_t got = fd_read_into(s->inner, &s->up, RECORD_SIZE);
        s->inner_ended = got == 0 || (got < 0 && errno != EAGAIN);
        inner->events |= s->inner_ended || got > 0 ? 0 : POLLIN;
    }
    if (!s->up.len) {
        /* The half-close needs room in the socket, like anything else. */
        int status = s->inner_ended && !s->is_finished ? ssl.SSL_shutdown(s->tls) : 0;
        bool is_held_up = status < 0 && wanted_after(s, status) == POLLOUT;
        outer->events |= is_held_up ? POLLOUT : 0;
        s->is_finished = s->inner_ended && !is_held_up;
        return false;
    }
    int n = ssl.SSL_write(s->tls, s->up.data, (int)s->up.len);
    int wanted = n > 0 ? 0 : wanted_after(s, n);
    outer->events = (short)(outer->events | wanted);
    /* The daemon may refuse a body without reading it, and its answer is still to be passed on. */
    if (!wanted)
        buf_consume(&s->up, n > 0 ? (size_t)n : s->up.len);
    return !wanted;
}

static bool move_down(struct session *s, struct pollfd *outer, struct pollfd *inner)
{
    if (!s->down.len && !s->outer_ended) {
        int n = ssl.SSL_read(s->tls, buf_reserve(&s->down, RECORD_SIZE), RECORD_SIZE);
        int wanted = n > 0 ? 0 : wanted_after(s, n);
        outer->events = (short)(outer->events | wanted);
        s->down.len = n > 0 ? (size_t)n : 0;
        s->outer_ended = n <= 0 && !wanted;
        if (s->outer_ended)
            shutdown(s->inner, SHUT_WR);
    }
    if (!s->down.len)
        return false;
    s->has_failed = fd_flush(s->inner, &s->down) < 0;
    inner->events |= s->down.len ? POLLOUT : 0;
    return !s->down.len;
}

static void session_free(struct session *s)
{
    ssl.SSL_free(s->tls);
    fd_drop(&s->outer);
    fd_drop(&s->inner);
    buf_free(&s->up);
    buf_free(&s->down);
    free(s);
}

static void *carry(void *session)
{
    struct session *s = session;
    while (!s->has_failed && !(s->is_finished && s->outer_ended)) {
        struct pollfd ends[] = {{.fd = s->outer}, {.fd = s->inner}};
        bool has_moved = move_up(s, &ends[0], &ends[1]);
        has_moved = move_down(s, &ends[0], &ends[1]) || has_moved;
        ends[0].fd = ends[0].events ? s->outer : -1;
        ends[1].fd = ends[1].events || s->is_finished ? s->inner : -1;
        if (!has_moved && !(s->is_finished && s->outer_ended) && poll(ends, 2, -1) > 0 &&
            s->is_finished && ends[1].revents & POLLHUP)
            break;
    }
    session_free(s);
    return NULL;
}

static int shake_hands(struct session *s, const struct host_name *host, struct err *e)
{
    const struct timeval patience = {.tv_sec = HANDSHAKE_SECONDS};
    setsockopt(s->outer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (!s->tls || !ssl.SSL_set_fd(s->tls, s->outer) || !ssl.SSL_set1_host(s->tls, host->text))
        return err_set(e, &ERR_INTERNAL, "cannot set TLS up");
    if (host->address.family == ADDRESS_NONE)
        ssl.SSL_ctrl(s->tls, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                     (void *)host->text);
    if (ssl.SSL_connect(s->tls) == 1)
        return 0;
    long verdict = ssl.SSL_get_verify_result(s->tls);
    if (verdict == X509_V_OK) {
        err_set(e, &ERR_IO, "%s did not answer in TLS", host->text);
        return err_remedy(e, "Check the scheme and the port in HUTCH_URL.");
    }
    err_set(e, &ERR_IO, "the certificate of %s is not trusted: %s", host->text,
            ssl.X509_verify_cert_error_string(verdict));
    return err_remedy(e, "Use the name that it is for, and put its authority's file in HUTCH_CA.");
}

int tls_wrap(int fd, const struct host_name *host, struct err *e)
{
    struct session *s = mem_zalloc(sizeof *s);
    *s = (struct session){ssl.SSL_new(settings), fd, -1, .up.max = RECORD_SIZE,
                          .down.max = RECORD_SIZE};
    int pair[2] = {-1, -1};
    int status = shake_hands(s, host, e);
    if (status == 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        status = err_sys(e, "cannot set TLS up");
    AUTO_FD int ours = pair[0];
    s->inner = pair[1];
    /* The thread must take none of our signals, nor die of SIGPIPE. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread = 0;
    if (status == 0 && (fd_set_nonblocking(s->outer) < 0 || fd_set_nonblocking(s->inner) < 0 ||
                        pthread_create(&thread, NULL, carry, s) != 0))
        status = err_sys(e, "cannot set TLS up");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status < 0) {
        session_free(s);
        return -1;
    }
    pthread_detach(thread);
    return fd_take(&ours);
}
