/* Before 2023, gVisor refuses AT_NO_AUTOMOUNT, without which `ls` and `stat` of coreutils 9 do not
 * work. No filter can change an argument, so a preloaded library does. */
#include "guest/steward/gvisor.h"

#include "base/fd.h"
#include "base/mem.h"
#include "wire/guest.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "mend.so"
#define LIST "ld.so.preload"
#define SCRATCH "/dev/mend"

/* An overlay is the only way to make them read-only. */
static int add_to_runtime(void)
{
    static const uint8_t library[] = {
#include "gvisor_preload.inc"
    };
    AUTO_BUF struct buf list = {.max = KIB(64)};
    buf_printf(&list, GUEST_RUNTIME_DIR "/" LIBRARY "\n");
    file_read(AT_FDCWD, "/etc/" LIST, &list);
    if (mkdir(SCRATCH, 0700) < 0 || mount("tmpfs", SCRATCH, "tmpfs", 0, "mode=755") < 0 ||
        file_create(AT_FDCWD, SCRATCH "/" LIBRARY, 0644, slice_of(library, sizeof library)) < 0 ||
        file_create(AT_FDCWD, SCRATCH "/" LIST, 0644, buf_slice(&list)) < 0 ||
        mount("overlay", GUEST_RUNTIME_DIR, "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV,
              "lowerdir=" SCRATCH ":" GUEST_RUNTIME_DIR) < 0)
        return -1;
    return umount2(SCRATCH, MNT_DETACH) < 0 ? -1 : rmdir(SCRATCH);
}

int gvisor_mend(void)
{
    struct stat st;
    if (fstatat(AT_FDCWD, "/", &st, AT_NO_AUTOMOUNT) == 0)
        return 0;
    if (add_to_runtime() < 0)
        return -1;
    /* gVisor keeps a FIFO to itself, so this place to mount on never reaches the box's disk. */
    bool made = mkfifo("/etc/" LIST, 0) == 0;
    if (mount(GUEST_RUNTIME_DIR "/" LIST, "/etc/" LIST, NULL, MS_BIND, NULL) < 0 && made)
        unlink("/etc/" LIST);
    return 0;
}
