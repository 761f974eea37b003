#include "image/listing.h"

#include <stdlib.h>
#include <string.h>

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

int listing_read(struct listing *l, int dir_fd, const char *path, struct err *e)
{
    int count = dir_fd < 0 ? 0 : scandirat(dir_fd, ".", &l->entries, is_child, by_name);
    if (count < 0)
        return err_set(e, &ERR_IO, "list /%.300s: %m", path);
    l->count = (size_t)count;
    return 0;
}

static int has_name(const void *name, const void *entry)
{
    return strcmp(name, (*(struct dirent *const *)entry)->d_name);
}

const struct dirent *listing_find(const struct listing *l, const char *name)
{
    struct dirent **found =
        l->count ? bsearch(name, l->entries, l->count, sizeof(struct dirent *), has_name) : NULL;
    return found ? *found : NULL;
}

void listing_free(struct listing *l)
{
    for (size_t i = 0; i < l->count; i++)
        free(l->entries[i]);
    free(l->entries);
    *l = (struct listing){0};
}
