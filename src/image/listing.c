#include "image/listing.h"

#include "base/mem.h"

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

void listing_add(struct listing *l, struct slice name, ino_t ino)
{
    if ((l->count & (l->count - 1)) == 0)
        l->entries = mem_resize(l->entries, l->count ? 2 * l->count : 1, sizeof(struct dirent *));
    /* As long as its name, like scandir's. */
    char *entry = mem_zalloc(offsetof(struct dirent, d_name) + name.len + 1);
    memcpy(entry + offsetof(struct dirent, d_ino), &ino, sizeof ino);
    memcpy(entry + offsetof(struct dirent, d_name), name.ptr, name.len);
    l->entries[l->count++] = (struct dirent *)entry;
}

static int in_order(const void *a, const void *b)
{
    return by_name((const struct dirent **)a, (const struct dirent **)b);
}

bool listing_sort(struct listing *l)
{
    if (l->count)
        qsort(l->entries, l->count, sizeof(struct dirent *), in_order);
    for (size_t i = 1; i < l->count; i++)
        if (in_order(&l->entries[i - 1], &l->entries[i]) == 0)
            return false;
    return true;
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
