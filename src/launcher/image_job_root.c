#include "launcher/image_job_root.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "launcher/image.h"
#include "launcher/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* What looking up names and verifying servers need, beside the host's libraries. */
static const char *const FOR_PULLS[] = {
    "/etc/resolv.conf", "/etc/hosts",           "/etc/nsswitch.conf",
    "/etc/host.conf",   "/etc/gai.conf",        "/etc/ld.so.cache",
    "/etc/ssl/certs",   "/etc/ssl/cert.pem",    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust/extracted",
    "/etc/ca-certificates/extracted", "/etc/crypto-policies", "/var/lib/ca-certificates",
};

/* Attaches a detached mount at the same path beneath root_fd, making the way to it. */
static int place(int mount_fd, int root_fd, const char *path)
{
    AUTO_FREE char *parent = mem_format("/%s", path);
    char *name = strrchr(parent, '/');
    *name++ = '\0';
    struct stat st;
    AUTO_FD int parent_fd = dir_make_path(root_fd, parent, 0755);
    if (parent_fd < 0 || fstat(mount_fd, &st) < 0 ||
        (S_ISDIR(st.st_mode) ? mkdirat(parent_fd, name, 0755)
                             : mknodat(parent_fd, name, S_IFREG | 0644, 0)) < 0)
        return -1;
    return mount_attach(mount_fd, parent_fd, name);
}

static int show_host_path(int root_fd, const char *path, struct err *e)
{
    AUTO_FD int fd = mount_clone(AT_FDCWD, path, true);
    if (fd < 0 && (errno == ENOENT || errno == EACCES))
        return 0;
    if (fd < 0 || mount_restrict(fd, MOUNT_READ_ONLY) < 0 || place(fd, root_fd, path) < 0)
        return err_sys(e, "show %s to the image helper", path);
    return 0;
}

static int show_network_files(int root_fd, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(FOR_PULLS); i++)
        if (show_host_path(root_fd, FOR_PULLS[i], e) < 0)
            return -1;
    for (size_t i = 0; i < IMAGE_HOST_DIR_COUNT; i++)
        if (show_host_path(root_fd, IMAGE_HOST_DIRS[i], e) < 0)
            return -1;
    return 0;
}

static int show_store(struct image_launch *job, int root_fd, struct err *e)
{
    AUTO_FD int blobs = dir_make_path(AT_FDCWD, HOME_STORE "/" STORE_BLOBS, 0700);
    AUTO_FD int trees = dir_make_path(AT_FDCWD, HOME_STORE "/" STORE_TREES, 0700);
    const char *path = job->kind == IMAGE_PULL ? HOME_STORE "/" STORE_BLOBS : HOME_STORE;
    AUTO_FD int store = blobs < 0 || trees < 0 ? -1 : mount_clone(AT_FDCWD, path, false);
    if (store < 0)
        return err_sys(e, "open the image store");
    if (job->userns_fd >= 0 && mount_map_ids(store, job->userns_fd) < 0) {
        /* The disk cannot map ids, so the helper has the ids themselves, but still no capability
         * outside its namespace. */
        fd_drop(&job->userns_fd);
        job->userns_fd = ids_box_namespace(0, e);
        if (job->userns_fd < 0)
            return -1;
    }
    unsigned limits = job->kind == IMAGE_EXPORT ? MOUNT_READ_ONLY : MOUNT_SAFE;
    if (mount_restrict(store, limits | MOUNT_ATTR_NOEXEC) < 0 || place(store, root_fd, path) < 0)
        return err_sys(e, "show the store to the image helper");
    return 0;
}

int image_job_build_root(struct image_launch *job, struct slice request, struct err *e)
{
    (void)request;
    umask(022);
    AUTO_FD int root_fd =
        mount_stop_propagation(false) < 0 ? -1 : mount_detached("tmpfs", "mode=755,size=1m");
    if (root_fd < 0 || mount_attach(root_fd, AT_FDCWD, HOME_STAGE) < 0)
        return ids_explain_refusal(e, "mount a file system for the image helper");
    if (show_store(job, root_fd, e) < 0 ||
        (job->kind == IMAGE_PULL && show_network_files(root_fd, e) < 0))
        return -1;
    if (fchdir(root_fd) < 0 || mount_new(NULL, ".", MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NODEV, NULL) < 0)
        return err_sys(e, "finish the image helper's root");
    return 0;
}
