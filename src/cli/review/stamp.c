#include "cli/review/stamp.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define QUOTE(text) #text
#define LIBRARY(version) "libcrypto.so." QUOTE(version)

static struct {
    EVP_MD_CTX *context;
    EVP_MD *sha256;
    typeof(EVP_DigestInit_ex) *begin;
    typeof(EVP_DigestUpdate) *add;
    typeof(EVP_DigestFinal_ex) *end;
} crypto;

int stamp_load(struct err *e)
{
    if (crypto.context)
        return 0;
    void *library = dlopen(LIBRARY(OPENSSL_SHLIB_VERSION), RTLD_NOW | RTLD_LOCAL);
    if (library) {
        typeof(EVP_MD_CTX_new) *make = dlsym(library, "EVP_MD_CTX_new");
        typeof(EVP_MD_fetch) *fetch = dlsym(library, "EVP_MD_fetch");
        crypto.begin = dlsym(library, "EVP_DigestInit_ex");
        crypto.add = dlsym(library, "EVP_DigestUpdate");
        crypto.end = dlsym(library, "EVP_DigestFinal_ex");
        if (make && fetch && crypto.begin && crypto.add && crypto.end &&
            (crypto.sha256 = fetch(NULL, "SHA256", NULL)) && (crypto.context = make()))
            return 0;
    }
    err_set(e, &ERR_UNSUPPORTED, "cannot get SHA-256 from " LIBRARY(OPENSSL_SHLIB_VERSION));
    return err_remedy(e, "Install OpenSSL's library.");
}

static int crypto_result(bool worked)
{
    if (!worked)
        errno = ENOMEM;
    return worked ? 0 : -1;
}

int stamp_content(int fd, struct stamp *out)
{
    static uint8_t chunk[KIB(128)];
    bool worked = crypto.begin(crypto.context, crypto.sha256, NULL);
    out->size = 0;
    for (ssize_t got; worked && (got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk)));) {
        if (got < 0)
            return -1;
        out->size += (uint64_t)got;
        worked = crypto.add(crypto.context, chunk, (size_t)got);
    }
    return crypto_result(worked && crypto.end(crypto.context, out->digest, NULL));
}

static int stamp_link(int dir_fd, const char *name, struct stamp *out)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(dir_fd, name, target, sizeof target);
    if (len < 0)
        return -1;
    out->size = (uint64_t)len;
    return crypto_result(crypto.begin(crypto.context, crypto.sha256, NULL) &&
                         crypto.add(crypto.context, target, (size_t)len) &&
                         crypto.end(crypto.context, out->digest, NULL));
}

int stamp_take(int dir_fd, const char *name, struct stamp *out)
{
    struct stat st;
    *out = (struct stamp){0};
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    out->mode = st.st_mode;
    if (S_ISLNK(st.st_mode))
        return stamp_link(dir_fd, name, out);
    if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
        return 0;
    AUTO_FD int fd =
        openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &st) < 0) {
        out->size = 1;
        return errno == EACCES ? 0 : -1;
    }
    out->mode = st.st_mode;
    if (!S_ISDIR(st.st_mode))
        return S_ISREG(st.st_mode) ? stamp_content(fd, out) : 0;
    AUTO_DIR DIR *listing = dir_list(fd);
    out->size = !listing || dir_next(listing);
    return 0;
}

bool stamp_same_content(const struct stamp *a, const struct stamp *b)
{
    return (a->mode & S_IFMT) == (b->mode & S_IFMT) && a->size == b->size &&
           memcmp(a->digest, b->digest, sizeof a->digest) == 0;
}

bool stamp_equals(const struct stamp *a, const struct stamp *b)
{
    return a->mode == b->mode && stamp_same_content(a, b);
}

void stamp_put(struct buf *out, const struct stamp *stamp)
{
    buf_append_uint(out, 4, stamp->mode);
    buf_append_uint(out, 8, stamp->size);
    buf_append(out, stamp->digest, sizeof stamp->digest);
}

bool stamp_get(struct slice *in, struct stamp *out)
{
    uint64_t mode;
    struct slice digest;
    if (!slice_take_uint(in, 4, &mode) || !slice_take_uint(in, 8, &out->size) ||
        !slice_take(in, sizeof out->digest, &digest))
        return false;
    out->mode = (mode_t)mode;
    memcpy(out->digest, digest.ptr, digest.len);
    return true;
}

int inside_open(int root_fd, const char *path, size_t len)
{
    AUTO_FREE char *text = len ? mem_format("%.*s", (int)len, path) : mem_strdup(".");
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, root_fd, text, &how, sizeof how);
}

bool inside_is_missing(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP;
}

size_t inside_parent_len(const char *path, size_t len)
{
    const char *slash = memrchr(path, '/', len);
    return slash ? (size_t)(slash - path) : 0;
}

const char *inside_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int inside_open_parent(int root_fd, const char *path)
{
    return inside_open(root_fd, path, inside_parent_len(path, strlen(path)));
}

int inside_stamp(int root_fd, const char *path, struct stamp *out)
{
    AUTO_FD int parent_fd = inside_open_parent(root_fd, path);
    if (parent_fd >= 0)
        return stamp_take(parent_fd, inside_name(path), out);
    *out = (struct stamp){0};
    return inside_is_missing(errno) ? 0 : -1;
}
