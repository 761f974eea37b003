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

int gvisor_mend_write(int runtime_fd)
{
    static const uint8_t library[] = {
#include "gvisor_preload.inc"
    };
    struct stat st;
    if (fstatat(AT_FDCWD, "/", &st, AT_NO_AUTOMOUNT) == 0)
        return 0;
    AUTO_BUF struct buf list = {.max = KIB(64)};
    buf_printf(&list, GUEST_RUNTIME_DIR "/" LIBRARY "\n");
    file_read(AT_FDCWD, "/etc/" LIST, &list);
    if (file_create(runtime_fd, LIBRARY, 0644, slice_of(library, sizeof library)) < 0)
        return -1;
    return file_create(runtime_fd, LIST, 0644, buf_slice(&list));
}

void gvisor_mend_apply(void)
{
    /* gVisor keeps a FIFO to itself, so this place to mount on never reaches the box's disk. */
    if (access(GUEST_RUNTIME_DIR "/" LIST, F_OK) < 0)
        return;
    bool made = mkfifo("/etc/" LIST, 0) == 0;
    if (mount(GUEST_RUNTIME_DIR "/" LIST, "/etc/" LIST, NULL, MS_BIND, NULL) < 0 && made)
        unlink("/etc/" LIST);
}
