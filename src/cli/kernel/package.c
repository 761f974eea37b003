/* The distribution's kernel packages. apt checks their signatures; nothing is installed. */
#include "cli/kernel/kernel.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BY_HAND "name a kernel: `hutch kernel prepare FILE --modules DIR`."

/* Debian's and Ubuntu's for virtual machines. Each only depends on the current one. */
static const char *const FLAVOURS[] = {"linux-image-cloud-amd64", "linux-image-virtual"};

bool kernel_is_package(const char *path)
{
    static const char magic[] = "!<arch>\ndebian-binary";
    char start[sizeof magic] = "";
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && pread(fd, start, sizeof start - 1, 0) > 0 && strcmp(start, magic) == 0;
}

int kernel_package_unpack(const char *path, const char *root, struct err *e)
{
    AUTO_FREE char *whole = realpath(path, NULL);
    if (!whole)
        return err_file(e, "cannot read %s", path);
    AUTO_BUF struct buf said = {.max = MIB(1)};
    if (kernel_tool((const char *[]){"dpkg-deb", "-x", whole, root, NULL}, "/", NULL, &said, e) ==
        0)
        return 0;
    err_set(e, e->kind == &ERR_IO ? &ERR_INVALID : e->kind, "cannot unpack %s: %s", path, e->cause);
    return err_remedy(e,
                      "Check that the package is whole and that HUTCH_HOME has room; or " BY_HAND);
}

/* The first package with that prefix which `package` depends on, or NULL. */
static char *find_dependency(const char *package, const char *prefix)
{
    /* Unlike those of `apt-cache depends`, these words are never translated. */
    const char *const argv[] = {"apt-cache", "show", "--no-all-versions", package, NULL};
    AUTO_BUF struct buf record = {.max = MIB(1)};
    if (kernel_tool(argv, "/", NULL, &record, &(struct err){0}) < 0)
        return NULL;
    const char *line = strstr(buf_str(&record), "\nDepends:");
    const char *found =
        line ? memmem(line, strcspn(line + 1, "\n") + 1, prefix, strlen(prefix)) : NULL;
    return found ? slice_dup(slice_of(found, strcspn(found, " ,|\n"))) : NULL;
}

int kernel_package_fetch(const char *work, const char *root, struct err *e)
{
    AUTO_FREE char *image = NULL;
    for (size_t i = 0; !image && i < ARRAY_LEN(FLAVOURS); i++)
        image = find_dependency(FLAVOURS[i], "linux-image-");
    if (!image) {
        err_set(e, &ERR_NO_KERNEL, "apt knows neither %s nor %s", FLAVOURS[0], FLAVOURS[1]);
        return err_remedy(e, "On Debian or Ubuntu, run `sudo apt-get update`. Elsewhere, " BY_HAND);
    }
    AUTO_FREE char *modules = find_dependency(image, "linux-modules-");
    AUTO_FREE char *binary = find_dependency(image, "linux-binary-");
    const char *const argv[] = {
        "apt-get", "-qq", "download", image, modules ? modules : binary, modules ? binary : NULL,
        NULL};
    AUTO_BUF struct buf said = {.max = MIB(1)};
    if (kernel_tool(argv, work, NULL, &said, e) < 0) {
        err_set(e, &ERR_NO_KERNEL, "cannot fetch %s: %s", image, e->cause);
        return err_remedy(e, "Run `sudo apt-get update` and try again, or " BY_HAND);
    }
    int status = 0;
    AUTO_DIR DIR *listing = opendir(work);
    for (const char *name; status == 0 && listing && (name = dir_next(listing));) {
        AUTO_FREE char *path = mem_format("%s/%s", work, name);
        if (kernel_is_package(path))
            status = kernel_package_unpack(path, root, e);
    }
    return status;
}
