/* Any text is read or refused, as a Dockerfile and as a .dockerignore, and what is read is whole.
 */
#include "fuzz.h"

// NOLINTBEGIN(bugprone-suspicious-include): the targets link only the shared folders
#include "cli/build/dockerfile.c"
#include "cli/build/dockerignore.c"
#include "cli/build/lines.c"
#include "cli/build/paths.c"
#include "cli/build/wording.c"
// NOLINTEND(bugprone-suspicious-include)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = slice_of(data, size), first;
    struct err e;
    struct dockerfile file = {0};
    AUTO_JSON json_t *variables = json_pack("{ssss}", "A", "a.b/c", "E", "");
    bool is_read = dockerfile_parse("D", text, &file, &e) == 0;
    for (size_t i = 0; is_read && i < file.count; i++) {
        const struct instruction *in = &file.items[i];
        assert(in->line > 0 &&
               (in->verb >= DO_CMD || json_is_string(json_array_get(in->words, 0))));
        free(wording_expand(slice_str(in->text), &(struct wording){variables, '\\', false}, &e));
    }
    dockerfile_free(&file);

    struct dockerignore ignore = {0};
    slice_split(&text, '\n', &first);
    AUTO_FREE char *path = slice_dup(slice_of(first.ptr, min_u64(first.len, 64)));
    if (path && dockerignore_parse("I", text, &ignore, &e) == 0)
        dockerignore_judge(&ignore, path);
    dockerignore_free(&ignore);
    return 0;
}
