/* vm_boot.h: what vm_files.c needs to know of vm_boot.c. */
#pragma once

#include "launcher/host.h"
#include "launcher/vm_cache.h"

/* The name of the initramfs that a new box would get; empty if there is no kernel. */
struct vm_name vm_boot_current(const struct host *host);
