#include "walls/usage.h"

#include "base/fd.h"
#include "base/mem.h"

bool usage_read(int dir_fd, const char *file, const char *key, uint64_t *out)
{
    if (!key)
        return file_read_u64(dir_fd, file, out) == 0;
    AUTO_BUF struct buf text = {.max = KIB(16)};
    file_read(dir_fd, file, &text);
    for (struct slice rest = buf_slice(&text), line, name; slice_split(&rest, '\n', &line);)
        if (slice_split(&line, ' ', &name) && slice_equals(name, key))
            return slice_to_u64(line, out);
    return false;
}

bool usage_disk_is_full(uint64_t limit, uint64_t room)
{
    return room < min_u64(limit / 8, MIB(4)) + limit / 100;
}

void usage_count_hit(bool full, bool *was_full, uint64_t *hits)
{
    *hits += full && !*was_full;
    *was_full = full;
}
