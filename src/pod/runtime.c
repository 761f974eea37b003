#include "pod/furnish.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "duct/tls.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int furnish_copy(int from_fd, int dir_fd, const char *name, unsigned mode)
{
    static uint8_t block[128 * 1024];
    AUTO_FD int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    ssize_t n = fd < 0 ? -1 : 1;
    while (n > 0 && (n = read(from_fd, block, sizeof block)) > 0)
        if (fd_write_all(fd, block, (size_t)n) < 0)
            return -1;
    return (int)n;
}

static int copy_program(const char *from, const char *to, struct err *e)
{
    AUTO_FD int fd = open(from, O_RDONLY | O_CLOEXEC);
    return fd < 0 || furnish_copy(fd, AT_FDCWD, to, 0755) < 0 ? err_sys(e, "copy %s", from) : 0;
}

static int make_small_things(void)
{
    static const uint8_t library[] = {
#include "gvisor_preload.inc"
    };
    if (mkdir(GUEST_RUNTIME_DIR "/bin", 0755) < 0 || mkdir(POD_DISK_DIR, 0755) < 0 ||
        symlink("../guest", GUEST_RUNTIME_DIR "/bin/sudo") < 0 ||
        file_create(AT_FDCWD, FURNISH_MEND_LIBRARY, 0644, slice_of(library, sizeof library)) < 0 ||
        mkdir(POD_SEALED_DIR, 0700) < 0 ||
        file_create(AT_FDCWD, POD_SEALED_MESSAGE, 0600, slice_str("")) < 0)
        return -1;
    return chmod(POD_SEALED_DIR, 0);
}

/* Only the kubelet can write a pod's status, so what it has there is this pod's key. */
static int make_key(struct err *e)
{
    struct tls_secret secret;
    struct tls_key key;
    random_bytes(&secret, sizeof secret);
    if (tls_key_of(&secret, &key, e) < 0)
        return -1;
    if (file_create(AT_FDCWD, FURNISH_SECRET, 0400, slice_of(&secret, sizeof secret)) < 0)
        return err_sys(e, "store the pod's key");
    if (file_write(AT_FDCWD, POD_KEY_MESSAGE, "%s", key.text) < 0)
        return err_sys(e, "write the container's termination message");
    return 0;
}

int furnish_runtime(struct err *e)
{
    int folder = (int)(strrchr(POD_IMAGE_PROGRAM, '/') - POD_IMAGE_PROGRAM);
    AUTO_FREE char *guest = mem_format("%.*s/hutch-guest", folder, POD_IMAGE_PROGRAM);
    if (copy_program(POD_IMAGE_PROGRAM, POD_PROGRAM, e) < 0 ||
        copy_program(guest, GUEST_RUNTIME_DIR "/guest", e) < 0)
        return -1;
    return make_small_things() < 0 ? err_sys(e, "fill " GUEST_RUNTIME_DIR) : make_key(e);
}
