/* Refuses microVMs in a launcher that is linked without their files. */
#include "launcher/vm_files.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define REFUSE(call) __attribute__((weak)) int call { return err_set(e, &ERR_UNSUPPORTED, "no microVM files"); }
REFUSE(vm_boot_link(const struct launch *launch, int dir_fd, struct buf *key, struct err *e))
REFUSE(vm_roots_link(const struct launch *launch, int dir_fd, struct buf *key, struct err *e))
REFUSE(vm_host_link(const struct launch *launch, int dir_fd, struct err *e))
REFUSE(vm_inputs_pack(const struct launch *launch, int dir_fd, struct buf *m, struct err *e))
REFUSE(vm_disk_make(int dir_fd, uint64_t size, struct err *e))
