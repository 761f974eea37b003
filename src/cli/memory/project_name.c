#include "cli/memory/project_name.h"

#include "base/mem.h"
#include "cli/path.h"
#include "tree/project/digest.h"

#include <ctype.h>

char *project_name_of(const char *directory)
{
    struct slice last = path_name(directory);
    struct digest digest = digest_of(slice_str(directory));
    char *name = mem_format("%.*s-%.16s", (int)min_u64(last.len, 40), (const char *)last.ptr,
                            digest_hex(&digest).text);
    for (char *next = name; *next; next++)
        if (!isalnum((unsigned char)*next) && *next != '-' && *next != '.')
            *next = '_';
    return name;
}
