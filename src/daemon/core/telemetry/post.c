#include "daemon/core/telemetry/post.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "wire/http_syntax.h"

#define CURL_DISABLE_TYPECHECK /* its macros would take the place of our pointers */
#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const int64_t USUAL_TIMEOUT = SECONDS(10);

#define FUNCTIONS(X)                                                                               \
    X(global_init)                                                                                 \
    X(easy_init)                                                                                   \
    X(easy_setopt)                                                                                 \
    X(easy_perform)                                                                                \
    X(easy_getinfo) X(easy_strerror) X(easy_cleanup) X(slist_append) X(slist_free_all)

static struct {
#define DECLARE(name) typeof(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses): a name */
    FUNCTIONS(DECLARE)
    bool is_loaded;
} curl;

static atomic_int threads;

/* The thread has the request and the result to itself until it sets `is_over`. */
struct post {
    atomic_int references;
    atomic_bool is_over, is_given_up;
    int bell_fd;
    struct watch rung;

    char *url, *authorities;
    struct buf headers; /* each ends with a NUL */
    struct buf body;
    int64_t timeout_ms;

    const char *failure;
    long status;
    curl_off_t retry_after;
    struct buf reply;
};

static void post_drop(struct post *post)
{
    if (--post->references)
        return;
    fd_drop(&post->bell_fd);
    free(post->url);
    free(post->authorities);
    buf_free(&post->headers);
    buf_free(&post->body);
    buf_free(&post->reply);
    free(post);
}

/* The libraries' own exit handlers would free what a thread still uses. */
static void leave_at_once(int status, void *unused)
{
    (void)unused;
    if (threads)
        _exit(status);
}

static void load(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    bool is_whole = library;
#define LOAD(name) is_whole = is_whole && (curl.name = dlsym(library, "curl_" #name));
    FUNCTIONS(LOAD)
    curl.is_loaded = is_whole && curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    on_exit(leave_at_once, NULL);
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *context)
{
    struct buf *reply = &((struct post *)context)->reply;
    size_t kept = min_u64(size * count, reply->max - reply->len);
    buf_append(reply, bytes, kept);
    return kept;
}

static int is_given_up(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return ((struct post *)context)->is_given_up;
}

static bool set_options(CURL *easy, struct post *post, struct curl_slist *headers)
{
    struct curl_blob pem = {post->authorities, post->authorities ? strlen(post->authorities) : 0,
                            CURL_BLOB_NOCOPY};
#define SET(option, value) (curl.easy_setopt(easy, CURLOPT_##option, value) == CURLE_OK)
#if LIBCURL_VERSION_NUM >= 0x075500
    bool is_web_only = SET(PROTOCOLS_STR, "http,https");
#else
    bool is_web_only = SET(PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    return is_web_only && SET(URL, post->url) && SET(PROXY, "") && SET(NOSIGNAL, 1L) &&
           SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           (!pem.len || (SET(CAINFO_BLOB, &pem) && SET(CAPATH, NULL))) &&
           SET(TIMEOUT_MS, (long)post->timeout_ms) && SET(USERAGENT, "hutch/" HUTCH_VERSION) &&
           SET(HTTPHEADER, headers) && SET(POSTFIELDSIZE_LARGE, (curl_off_t)post->body.len) &&
           SET(POSTFIELDS, post->body.len ? (const char *)post->body.data : "") &&
           SET(WRITEFUNCTION, keep_reply) && SET(WRITEDATA, post) && SET(NOPROGRESS, 0L) &&
           SET(XFERINFOFUNCTION, is_given_up) && SET(XFERINFODATA, post);
}

/* Returns why no reply came, or NULL. */
static const char *perform(struct post *post)
{
    struct curl_slist *headers = curl.slist_append(NULL, "Expect:");
    for (struct slice rest = buf_slice(&post->headers), line; slice_split(&rest, '\0', &line);)
        if (!headers || !curl.slist_append(headers, (const char *)line.ptr))
            abort();
    CURL *easy = curl.easy_init();
    CURLcode code =
        easy && set_options(easy, post, headers) ? curl.easy_perform(easy) : CURLE_FAILED_INIT;
    if (code == CURLE_WRITE_ERROR) /* we stopped reading a long reply */
        code = CURLE_OK;
    if (code == CURLE_OK) {
        curl.easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &post->status);
        curl.easy_getinfo(easy, CURLINFO_RETRY_AFTER, &post->retry_after);
    }
    curl.easy_cleanup(easy);
    curl.slist_free_all(headers);
    return code == CURLE_OK ? NULL : curl.easy_strerror(code);
}

static void *run(void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct post *post = context;
    pthread_once(&once, load);
    post->failure = curl.is_loaded ? perform(post) : "libcurl.so.4 cannot be loaded";
    threads--;
    post->is_over = true;
    eventfd_write(post->bell_fd, 1);
    post_drop(post);
    return NULL;
}

static int add_header(struct post *post, const char *name, struct slice value, struct err *e)
{
    bool is_valid = *name && value.len;
    for (const char *next = name; *next; next++)
        is_valid = is_valid && http_is_token((uint8_t)*next);
    for (size_t i = 0; i < value.len; i++)
        is_valid = is_valid && http_is_text(value.ptr[i]);
    if (is_valid && buf_printf(&post->headers, "%s: %.*s%c", name, (int)value.len, value.ptr, '\0'))
        return 0;
    err_set(e, &ERR_INVALID, "the header %s cannot be sent", name);
    return err_remedy(e, "Give it one line of text, and keep all headers within 64 KiB.");
}

static int copy_request(struct post *post, const struct post_request *request, struct err *e)
{
    post->url = mem_strdup(request->url);
    post->authorities = request->authorities ? mem_strdup(request->authorities) : NULL;
    post->timeout_ms = request->timeout_ms > 0 ? request->timeout_ms : USUAL_TIMEOUT;
    post->body.max = request->body.len;
    if (request->body.len)
        buf_append(&post->body, request->body.ptr, request->body.len);
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)request->headers, name, value)
        if (add_header(post, name, json_slice(value), e) < 0)
            return -1;
    return add_header(post, "Content-Type", slice_str(request->content_type), e);
}

static int start_thread(struct post *post, struct err *e)
{
    if (threads >= POST_MAX_AT_ONCE) {
        err_set(e, &ERR_LIMIT, "%d requests are under way already", POST_MAX_AT_ONCE);
        return err_remedy(e, "Try again when one has ended.");
    }
    post->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (post->bell_fd < 0)
        return err_sys(e, "start a request");
    pthread_t thread;
    threads++;
    post->references++;
    int failure = pthread_create(&thread, NULL, run, post);
    if (!failure)
        return pthread_detach(thread), 0;
    threads--;
    post->references--;
    return err_set(e, &ERR_INTERNAL, "cannot start a request: %s", strerror(failure));
}

struct post *post_start(const struct post_request *request, struct task *owner, struct err *e)
{
    struct post *post = mem_zalloc(sizeof *post);
    post->references = 1;
    post->bell_fd = -1;
    post->headers.max = KIB(64);
    post->reply.max = POST_MAX_REPLY;
    if (copy_request(post, request, e) < 0 || start_thread(post, e) < 0) {
        post_drop(post);
        return NULL;
    }
    watch_init(&post->rung, post->bell_fd, EV_READ, owner);
    watch_enable(&post->rung, true);
    return post;
}

int post_outcome(struct post *post, struct post_reply *reply, struct err *e)
{
    if (!post->is_over)
        return 0;
    watch_enable(&post->rung, false);
    if (post->failure) {
        err_set(e, &ERR_IO, "%s", post->failure);
        return err_remedy(e, "Check the address, and that this machine reaches it directly.");
    }
    int64_t seconds = post->retry_after > 0 ? (int64_t)min_u64(post->retry_after, INT32_MAX) : 0;
    *reply = (struct post_reply){(int)post->status, SECONDS(seconds), buf_slice(&post->reply)};
    return 1;
}

void post_release(struct post **post)
{
    if (!*post)
        return;
    (*post)->is_given_up = true;
    watch_drop(&(*post)->rung);
    post_drop(*post);
    *post = NULL;
}
