#include "cluster/line/identity.h"

#include "base/fd.h"
#include "base/random.h"
#include "cluster/line/line.h"
#include "cluster/line/snapshots.h"
#include "tree/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define SECRET_FILE "line.key"

static SSL_CTX *identity;
static struct tls_key key;

static int make_secret(int state_fd, struct tls_secret *out, struct err *e)
{
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    AUTO_FD int folder = openat(state_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    random_bytes(out, sizeof *out);
    if (atomic_file_begin(&file, folder, SECRET_FILE, e) < 0)
        return -1;
    if (fd_write_all(file.fd, out, sizeof *out) < 0 || fsync(file.fd) < 0)
        return err_sys(e, "write " SECRET_FILE);
    if (atomic_file_commit(&file, SECRET_FILE, 0600, SECRET_FILE, e) < 0)
        return -1;
    return fsync(folder) < 0 ? err_sys(e, "write " SECRET_FILE) : 0;
}

static int load_secret(int state_fd, struct tls_secret *out, struct err *e)
{
    AUTO_FD int fd = openat(state_fd, SECRET_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? make_secret(state_fd, out, e) : err_sys(e, "open " SECRET_FILE);
    if (read(fd, out, sizeof *out) == sizeof *out)
        return 0;
    err_set(e, &ERR_INTERNAL, "cluster/" SECRET_FILE " in HUTCH_HOME is damaged");
    return err_remedy(e, "Restore it, or remove it and lose the boxes that are running.");
}

int lines_init(int state_fd, struct err *e)
{
    struct tls_secret secret;
    signal(SIGPIPE, SIG_IGN);
    if (load_secret(state_fd, &secret, e) == 0 && tls_key_of(&secret, &key, e) == 0)
        identity = tls_identity(&secret, e);
    explicit_bzero(&secret, sizeof secret);
    return identity ? snapshots_init(state_fd, e) : -1;
}

SSL_CTX *identity_for_tls(void)
{
    return identity;
}

const struct tls_key *identity_key(void)
{
    return &key;
}
