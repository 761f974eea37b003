#include "cli/toolchain/search_path.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/path.h"
#include "cli/variable.h"
#include "wire/guest.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static struct slice callers_path(void)
{
    return slice_str(variable_or("PATH", ""));
}

/* The next absolute directory of a list, for the caller to free. */
static char *next_directory(struct slice *list)
{
    for (struct slice item; list->len;) {
        slice_split(list, ':', &item);
        AUTO_FREE char *text = slice_dup(item);
        if (*text == '/')
            return slice_dup(path_trimmed(text));
    }
    return NULL;
}

bool search_path_is_system(const char *path)
{
    return text_path_is_within(path, "/usr") || text_path_is_within(path, "/bin") ||
           text_path_is_within(path, "/sbin");
}

bool search_path_enters(const char *directory)
{
    AUTO_FREE char *wanted = realpath(directory, NULL);
    for (struct slice rest = callers_path(); wanted && rest.len;) {
        AUTO_FREE char *entry = next_directory(&rest);
        AUTO_FREE char *real = entry ? realpath(entry, NULL) : NULL;
        if (real && text_path_is_within(real, wanted))
            return true;
    }
    return false;
}

/* Where the box has this directory, or NULL. fnm, for one, puts links from elsewhere on PATH. */
static char *place_in_box(const struct grants *grants, const char *directory)
{
    if (search_path_is_system(directory))
        return mem_strdup(directory);
    AUTO_FREE char *real = realpath(directory, NULL);
    for (const struct grant *g = grants->items; real && g < grants->items + grants->count; g++) {
        if (!g->hidden || !text_path_is_within(real, g->source))
            continue;
        if (text_path_is_within(directory, g->place.target) && !strstr(directory, "/.."))
            return mem_strdup(directory);
        return mem_format("%s%s", g->place.target, real + strlen(g->source));
    }
    return real && search_path_is_system(real) ? mem_strdup(real) : NULL;
}

static void add_all(struct buf *out, struct slice list, const struct grants *grants,
                    const char *home, struct buf *left_out)
{
    while (list.len) {
        AUTO_FREE char *directory = next_directory(&list);
        AUTO_FREE char *place = directory ? place_in_box(grants, directory) : NULL;
        if (place && !text_list_has(buf_slice(out), ':', place))
            buf_printf(out, ":%s", place);
        if (directory && !place && text_path_is_within(directory, home) &&
            access(directory, F_OK) == 0 && !text_list_has(buf_slice(left_out), ':', directory))
            buf_printf(left_out, "%s:", directory);
    }
}

json_t *search_path_make(struct search_path *path, const struct grants *grants, const char *home)
{
    AUTO_BUF struct buf out = {.max = KIB(64)};
    buf_printf(&out, GUEST_RUNTIME_DIR "/bin");
    const struct slice lists[] = {buf_slice(&path->first), callers_path(), slice_str(SYSTEM_PATH),
                                  buf_slice(&path->last)};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        add_all(&out, lists[i], grants, home, &path->left_out);
    return json_exact(buf_slice(&out));
}
