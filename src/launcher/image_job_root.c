#include "launcher/image_job_root.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "launcher/image.h"
#include "launcher/memory_import.h"
#include "launcher/rootfs_views.h"
#include "walls/mounts.h"
#include "wire/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

/* What looking up names and verifying servers need, beside the host's libraries. */
static const char *const FOR_PULLS[] = {
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/host.conf",
    "/etc/gai.conf",
    "/etc/ld.so.cache",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/ca-trust/extracted",
    "/etc/ca-certificates/extracted",
    "/etc/crypto-policies",
    "/var/lib/ca-certificates",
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

/* A range of ids like a box's, mapped to those on the disk. But neither an overlay, which a subject
 * is, nor every disk can map ids. */
static int choose_namespace(struct image_launch *job, int store_fd, int arrival_fd, struct err *e)
{
    uid_t first_id = 0;
    if (job->subject.fd < 0) {
        if (ids_reserve(&first_id, e) < 0 || (job->userns_fd = ids_box_namespace(first_id, e)) < 0)
            return -1;
        if (mount_map_ids(store_fd, job->userns_fd) == 0)
            return arrival_fd < 0 || mount_map_ids(arrival_fd, job->userns_fd) == 0
                       ? 0
                       : err_sys(e, "map the ids of " HOME_SNAPSHOTS " as those of " HOME_STORE);
        fd_drop(&job->userns_fd);
    }
    job->userns_fd = ids_plain_namespace("make the image helper's user namespace", e);
    return job->userns_fd < 0 ? -1 : 0;
}

static int show_store(struct image_launch *job, int root_fd, struct err *e)
{
    AUTO_FD int blobs = dir_make_path(AT_FDCWD, HOME_STORE "/" STORE_BLOBS, 0700);
    AUTO_FD int trees = dir_make_path(AT_FDCWD, HOME_STORE "/" STORE_TREES, 0700);
    const char *path = job->kind == IMAGE_PULL ? HOME_STORE "/" STORE_BLOBS : HOME_STORE;
    AUTO_FD int store = blobs < 0 || trees < 0 ? -1 : mount_clone(AT_FDCWD, path, false);
    if (store < 0)
        return err_sys(e, "open the image store");
    AUTO_FREE char *way = job->arrival_fd < 0 ? NULL : memory_import_path(job->snapshot);
    AUTO_FD int arrival = way ? mount_clone(AT_FDCWD, way, false) : -1;
    if (job->ids == IMAGE_IDS_ROOT && choose_namespace(job, store, arrival, e) < 0)
        return -1;
    if (way && (arrival < 0 || mount_restrict(arrival, MOUNT_SAFE | MOUNT_ATTR_NOEXEC) < 0 ||
                place(arrival, root_fd, ARRIVAL) < 0))
        return err_sys(e, "show the new snapshot to the image helper");
    if (mount_restrict(store, MOUNT_SAFE | MOUNT_ATTR_NOEXEC) < 0 ||
        place(store, root_fd, path) < 0)
        return err_sys(e, "show the store to the image helper");
    return 0;
}

static int show_view(int view_fd, int root_fd, const char *path)
{
    if (view_fd < 0)
        return 0;
    AUTO_FD int fd = mount_clone(view_fd, "", true);
    if (fd < 0 || mount_restrict(fd, MOUNT_READ_ONLY | MOUNT_ATTR_NOEXEC) < 0)
        return -1;
    return place(fd, root_fd, path);
}

static int show_subject(const struct image_launch *job, const struct rootfs_views *views,
                        int root_fd)
{
    if (show_view(views->host_fd, root_fd, SUBJECT_HOST) < 0)
        return -1;
    if (job->subject.fd < 0)
        return 0;
    if (job->kind == IMAGE_EXPORT) {
        /* The helper explains it if that is gone. */
        AUTO_FREE char *path = mem_format(HOME_MEMORIES "/%s", job->snapshot);
        AUTO_FD int memory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (show_view(memory, root_fd, SUBJECT_MEMORY) < 0)
            return -1;
    }
    const char *tree = job->subject.record.image.tree;
    AUTO_FD int uppers = dir_make_path(root_fd, SUBJECT_UPPERS, 0755);
    if (uppers < 0 || symlinkat(*tree ? tree : "host", root_fd, &SUBJECT_TREE[1]) < 0 ||
        show_view(views->base_fd, root_fd, SUBJECT_BASE) < 0 ||
        (views->disk_layer_fd >= 0 ? show_view(views->disk_layer_fd, root_fd, SUBJECT_LAYER)
                                   : show_view(views->changed_fd, root_fd, SUBJECT_CHANGED)) < 0)
        return -1;
    for (size_t i = 0; i < views->part_count; i++) {
        AUTO_FREE char *name = mem_format("/%s", views->parts[i].path);
        for (char *at = name; (at = strchr(at, '/'));)
            *at = SUBJECT_SLASH;
        if (show_view(views->parts[i].upper_fd, uppers, name) < 0)
            return -1;
    }
    return 0;
}

/* Each way leads into a new mount namespace. */
static int open_views(struct image_launch *job, struct rootfs_views *views, struct err *e)
{
    const struct host *host = job->host;
    if (job->subject.fd >= 0)
        return rootfs_views_open(host, &job->subject.record, job->subject.fd, views, e);
    if (job->kind == IMAGE_EXPORT) {
        if (rootfs_views_open(host, &(struct record){0}, -1, views, e) == 0)
            return 0;
        /* Most exports do not need it. */
        log_line("cannot show the host image to an export: %s", e->cause);
    }
    views->host_fd = -1;
    if (unshare(CLONE_NEWNS) < 0 || chdir(host->home.path) < 0)
        return ids_explain_refusal(e, "make the image helper's mount namespace");
    return 0;
}

int image_job_build_root(struct image_launch *job, struct err *e)
{
    umask(022);
    struct rootfs_views views = {.base_fd = -1, .changed_fd = -1};
    if (open_views(job, &views, e) < 0)
        return -1;
    AUTO_FD int root_fd =
        mount_stop_propagation(false) < 0 ? -1 : mount_detached("tmpfs", "mode=755,size=1m");
    if (root_fd < 0 || mount_attach(root_fd, AT_FDCWD, HOME_STAGE) < 0)
        return ids_explain_refusal(e, "mount a file system for the image helper");
    if (show_store(job, root_fd, e) < 0 ||
        (job->kind == IMAGE_PULL && show_network_files(root_fd, e) < 0))
        return -1;
    if (show_subject(job, &views, root_fd) < 0)
        return err_sys(e, "show the box's files to the image helper");
    if (fchdir(root_fd) < 0 ||
        mount_new(NULL, ".", MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NODEV, NULL) < 0)
        return err_sys(e, "finish the image helper's root");
    return 0;
}
