#include "launcher/loop_device.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "walls/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/loop.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Holding a device open also keeps it from freeing itself. */
static int find_device(int file_fd, char device[PATH_MAX])
{
    struct stat st;
    AUTO_DIR DIR *devices = fstat(file_fd, &st) < 0 ? NULL : opendir("/sys/block");
    if (!devices)
        return -1;
    for (const char *name; (name = dir_next(devices));) {
        snprintf(device, PATH_MAX, "%s/loop", name);
        if (faccessat(dirfd(devices), device, F_OK, 0) < 0)
            continue;
        snprintf(device, PATH_MAX, "/dev/%s", name);
        AUTO_FD int fd = open(device, O_RDONLY | O_CLOEXEC);
        struct loop_info64 info;
        if (fd >= 0 && ioctl(fd, LOOP_GET_STATUS64, &info) == 0 && info.lo_device == st.st_dev &&
            info.lo_inode == st.st_ino)
            return fd_take(&fd);
    }
    errno = ENXIO;
    return -1;
}

static int attach_device(int file_fd, char device[PATH_MAX])
{
    AUTO_FD int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    /* Direct I/O keeps each page from being cached twice, where the host's file system has it. */
    struct loop_config config = {
        .fd = (unsigned)file_fd,
        .block_size = 4096,
        .info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO,
    };
    for (int attempt = 0; control >= 0 && attempt < 1000; attempt++) {
        int number = ioctl(control, LOOP_CTL_GET_FREE);
        snprintf(device, PATH_MAX, "/dev/loop%d", number);
        AUTO_FD int fd = number < 0 ? -1 : open(device, O_RDWR | O_CLOEXEC);
        if (fd >= 0 && ioctl(fd, LOOP_CONFIGURE, &config) == 0)
            return fd_take(&fd);
        if (errno == EINVAL && (config.info.lo_flags & LO_FLAGS_DIRECT_IO))
            config.info.lo_flags = LO_FLAGS_AUTOCLEAR;
        else if (errno != EBUSY && errno != ENXIO) /* another process was quicker */
            break;
    }
    return -1;
}

int loop_device_mount(const char *path, const char *type, const char *options, bool may_be_in_use,
                      struct err *e)
{
    AUTO_FD int file_fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file_fd < 0)
        return err_sys(e, "open %s", path);
    char device[PATH_MAX];
    AUTO_FD int device_fd = may_be_in_use ? find_device(file_fd, device) : -1;
    if (device_fd < 0 && (!may_be_in_use || errno == ENXIO))
        device_fd = attach_device(file_fd, device);
    if (device_fd < 0)
        return err_set(e, &ERR_UNSUPPORTED, "no loop device can be had: %m");
    AUTO_FREE char *all_options = mem_format("source=%s,%s", device, options);
    int mount_fd = mount_detached(type, all_options);
    return mount_fd < 0 ? err_set(e, &ERR_UNSUPPORTED, "cannot mount %s as %s: %m", path, type)
                        : mount_fd;
}
