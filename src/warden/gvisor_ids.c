#include "warden/gvisor_ids.h"

#include "base/fd.h"
#include "base/mem.h"
#include "wire/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UID_TOOL JAIL_SCRATCH "/newuidmap"
#define GID_TOOL JAIL_SCRATCH "/newgidmap"

int gvisor_ids_install(void)
{
    if (symlink(JAIL_WARDEN, UID_TOOL) < 0 || symlink(JAIL_WARDEN, GID_TOOL) < 0)
        return errno == EEXIST ? 0 : -1;
    return 0;
}

static bool is_named(const char *path, const char *tool)
{
    return strcmp(basename(path), basename(tool)) == 0;
}

bool gvisor_ids_is_called(const char *path)
{
    return is_named(path, UID_TOOL) || is_named(path, GID_TOOL);
}

int gvisor_ids_main(int argc, char **argv)
{
    if (argc != 5)
        return EXIT_FAILURE;
    /* setgroups is denied already, as in the jail's own namespace. */
    AUTO_FREE char *map =
        mem_format("/proc/%s/%s_map", argv[1], is_named(argv[0], UID_TOOL) ? "uid" : "gid");
    return file_write(AT_FDCWD, map, "%s %s %s", argv[2], argv[3], argv[4]) < 0 ? EXIT_FAILURE
                                                                                : EXIT_SUCCESS;
}
