/* A microVM's disks. The kernel learns a disk's size and contents only while the driver is bound to
 * it, so each is bound when it is first needed. */
#include "guest/steward/microvm.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "walls/mounts.h"
#include "wire/saved.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DRIVER "/sys/bus/virtio/drivers/virtio_blk"
#define EXT4_RESIZE _IOW('f', 16, uint64_t)

/* Where ext4's superblock has these, as 32-bit words. */
enum { SUPERBLOCK_AT = 1024, BLOCKS_LOW = 1, BLOCK_SHIFT = 6, BLOCKS_HIGH = 0x54 };

struct disk {
    const char *serial;
    char device[32]; /* such as virtio3 */
    char block[32];  /* such as vda, while it is bound */
};

static struct disk disks[] = {
    {.serial = VM_DISK},    {.serial = SAVED_TREE},   {.serial = SAVED_SKELETON},
    {.serial = SAVED_HOST}, {.serial = SAVED_INPUTS},
};
static struct disk *const own = &disks[0];
static int own_fd = -1;
static bool is_frozen;

static struct disk *disk_named(const char *serial)
{
    for (size_t i = 0; i < ARRAY_LEN(disks); i++)
        if (strcmp(disks[i].serial, serial) == 0)
            return &disks[i];
    return NULL;
}

static bool find_block_device(struct disk *disk)
{
    AUTO_FREE char *path = mem_format(DRIVER "/%s/block", disk->device);
    AUTO_DIR DIR *listing = opendir(path);
    const char *name = listing ? dir_next(listing) : NULL;
    return name && slice_to_str(slice_str(name), disk->block, sizeof disk->block);
}

static int unbind(struct disk *disk)
{
    *disk->block = '\0';
    return file_write(AT_FDCWD, DRIVER "/unbind", "%s", disk->device);
}

int vm_disks_survey(struct err *e)
{
    AUTO_DIR DIR *devices = opendir(DRIVER);
    for (const char *name; devices && (name = dir_next(devices));) {
        struct disk found = {0};
        if (!slice_to_str(slice_str(name), found.device, sizeof found.device) ||
            !find_block_device(&found))
            continue;
        AUTO_FREE char *path = mem_format("/sys/block/%s/serial", found.block);
        AUTO_BUF struct buf serial = {.max = KIB(8)};
        file_read(AT_FDCWD, path, &serial);
        struct disk *disk = disk_named(buf_str(&serial));
        if (disk)
            memcpy(disk->device, found.device, sizeof disk->device);
    }
    for (size_t i = 0; i < ARRAY_LEN(disks); i++)
        if (!*disks[i].device || unbind(&disks[i]) < 0)
            return err_set(e, &ERR_UNSUPPORTED,
                           "no disk '%s': the kernel needs ACPI, virtio_mmio and virtio_blk",
                           disks[i].serial);
    return 0;
}

static int mount_disk(struct disk *disk, const char *type, unsigned long flags, const char *options)
{
    if (*disk->block) {
        mount_detach(disk->serial);
        unbind(disk);
    }
    if (file_write(AT_FDCWD, DRIVER "/bind", "%s", disk->device) < 0 || !find_block_device(disk) ||
        (mkdir(disk->serial, 0755) < 0 && errno != EEXIST))
        return -1;
    AUTO_FREE char *node = mem_format("/dev/%s", disk->block);
    return (int)syscall(SYS_mount, node, disk->serial, type, flags | MS_NOSUID | MS_NODEV, options);
}

int vm_disks_mount(const char *serial, struct err *e)
{
    if (mount_disk(disk_named(serial), "squashfs", MS_RDONLY, NULL) == 0)
        return 0;
    if (errno != ENODEV)
        return err_sys(e, "mount the microVM's disk '%s'", serial);
    err_set(e, &ERR_UNSUPPORTED, "the microVM's kernel has no squashfs");
    return err_remedy(e, "Use a kernel that has squashfs with lz4, overlay and ext4.");
}

static int grow(uint64_t wanted)
{
    AUTO_FREE char *node = mem_format("/dev/%s", own->block);
    AUTO_FD int fd = open(node, O_RDONLY | O_CLOEXEC);
    uint32_t super[BLOCKS_HIGH + 1];
    uint64_t size;
    if (fd < 0 || ioctl(fd, BLKGETSIZE64, &size) < 0 ||
        pread(fd, super, sizeof super, SUPERBLOCK_AT) < 0)
        return -1;
    uint64_t has = (uint64_t)le32toh(super[BLOCKS_HIGH]) << 32 | le32toh(super[BLOCKS_LOW]);
    uint64_t blocks = min_u64(size, wanted) / KIB(1) >> le32toh(super[BLOCK_SHIFT]);
    return blocks > has ? ioctl(own_fd, EXT4_RESIZE, &blocks) : 0;
}

int vm_disks_mount_own(const struct box *box, struct err *e)
{
    /* Even read-only, the kernel replays the journal. The file's holes need no zeroing. */
    if (mount_disk(own, "ext4", MS_NOATIME | (box->revive ? MS_RDONLY : 0),
                   "discard,noinit_itable") < 0 ||
        (own_fd = dir_open(AT_FDCWD, VM_DISK)) < 0)
        return err_sys(e, "mount the box's disk");
    return !box->revive && grow(box->disk) < 0 ? err_sys(e, "enlarge the box's disk") : 0;
}

int vm_disks_own(void)
{
    return own_fd;
}

int vm_disks_freeze(bool frozen, struct err *e)
{
    if (own_fd < 0 || frozen == is_frozen)
        return 0;
    if (ioctl(own_fd, frozen ? FIFREEZE : FITHAW, 0) < 0)
        return err_file(e, "%s the box's disk", frozen ? "write out" : "thaw");
    is_frozen = frozen;
    return 0;
}

void vm_disks_lend_room(bool lent)
{
    static uint64_t reserved;
    AUTO_FREE char *path = mem_format("/sys/fs/ext4/%s/reserved_clusters", own->block);
    if (lent)
        file_read_u64(AT_FDCWD, path, &reserved);
    file_write(AT_FDCWD, path, "%llu", lent ? 0 : (unsigned long long)reserved);
}
