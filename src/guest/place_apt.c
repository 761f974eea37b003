#include "guest/place.h"

#include "base/dir.h"
#include "base/mem.h"
#include "wire/apt_fit.h"
#include "wire/own_files.h"

#include <string.h>

#define MAIN_LIST "/etc/apt/sources.list"

enum { MAX_LISTS = 256, MAX_LIST = 256 * 1024 };

/* It may have been fitted to another caller's mirrors, before a snapshot. */
static int fit_list(struct apt_fit *fit, const char *path, struct err *e)
{
    AUTO_BUF struct buf theirs = {.max = MAX_LIST};
    AUTO_BUF struct buf fitted = {.max = OWN_MAX_FILE};
    int was_fitted = place_read_theirs(path, &theirs, e);
    if (was_fitted < 0)
        return -1;
    if (!apt_fit_list(fit, buf_slice(&theirs), &fitted) && !was_fitted)
        return 0;
    if (fitted.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "%s names too many sources", path);
    return place_in_etc(path, buf_slice(&fitted), e);
}

int place_apt_sources(const char *path, struct slice callers, struct err *e)
{
    AUTO_BUF struct buf release = {.max = KIB(64)};
    if (place_read("/etc/os-release", &release, e) < 0)
        return -1;
    struct apt_fit fit = apt_fit_begin(callers, buf_slice(&release));
    int status = fit_list(&fit, MAIN_LIST, e);
    AUTO_DIR DIR *parts = opendir(MAIN_LIST ".d");
    const char *name;
    for (int i = 0; status == 0 && i < MAX_LISTS && parts && (name = dir_next(parts)); i++) {
        AUTO_FREE char *list = mem_format(MAIN_LIST ".d/%s", name);
        const char *ending = strrchr(list, '.');
        if (strcmp(list, path) != 0 &&
            (strcmp(ending, ".list") == 0 || strcmp(ending, ".sources") == 0))
            status = fit_list(&fit, list, e);
    }
    AUTO_BUF struct buf rest = {.max = OWN_MAX_FILE};
    buf_printf(&rest, OWN_BEGIN ", for a package preset.\n\n");
    apt_fit_rest(&fit, &rest);
    return status < 0 ? -1 : place_in_etc(path, buf_slice(&rest), e);
}
