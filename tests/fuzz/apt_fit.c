/* Whatever an image's apt sources hold, undoing hutch's part gives them back. */
#include "fuzz.h"

#include "base/mem.h"
#include "wire/apt_fit.h"
#include "wire/own_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice list = slice_of(data, size), callers, release;
    slice_split(&list, '|', &callers);
    slice_split(&list, '|', &release);
    AUTO_BUF struct buf fitted = {.max = MIB(64)};
    AUTO_BUF struct buf undone = {.max = MIB(64)};
    AUTO_BUF struct buf rest = {.max = MIB(64)};
    bool was_marked = own_part_undo("etc/passwd", list, &rest);
    assert(rest.len <= list.len);
    struct apt_fit fit = apt_fit_begin(callers, release);
    bool changed = apt_fit_list(&fit, list, &fitted);
    apt_fit_rest(&fit, &rest);
    /* A mirror's URL has been checked by the daemon, and cannot look like a mark. */
    if (!changed || was_marked || fit.archive.len == 0 || fit.archive.ptr[0] != 'h' ||
        (fit.security.len && fit.security.ptr[0] != 'h'))
        return 0;
    assert(own_part_undo("etc/apt/sources.list", buf_slice(&fitted), &undone));
    assert(undone.len - list.len <= 1 && memcmp(undone.data, list.ptr, list.len) == 0);
    return 0;
}
