#include "cli/place.h"

#include "cli/api.h"
#include "cli/fields.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct place place_parse(const char *text, const char *user)
{
    if (strcmp(text, "-") == 0)
        return (struct place){.side = PLACE_STDIO, .path = mem_strdup(text)};
    size_t box_len = strcspn(text, ":/");
    if (box_len == 0 || text[box_len] != ':')
        return (struct place){.side = PLACE_HOST, .path = mem_strdup(text)};
    const char *path = text + box_len + 1;
    return (struct place){.side = PLACE_BOX,
                          .box = slice_dup(slice_of(text, box_len)),
                          .path = mem_strdup(*path ? path : "."),
                          .user = user};
}

struct buf place_url(const struct place *place, const char *route)
{
    if (place->side == PLACE_DRIVE) {
        struct buf url = api_url("");
        buf_append(&url, place->url->data, place->url->len);
        return url;
    }
    struct buf url = api_box_url(place->box, route);
    api_query(&url, "path", place->path);
    api_query(&url, "user", place->user);
    return url;
}

static int examine_on_host(struct place *place, struct err *e)
{
    struct stat st;
    if (stat(place->path, &st) < 0)
        return err_file(e, "cannot use %s", place->path);
    place->type = S_ISDIR(st.st_mode)   ? PLACE_DIRECTORY
                  : S_ISREG(st.st_mode) ? PLACE_FILE
                                        : PLACE_SPECIAL;
    place->mode = st.st_mode & ACCESSPERMS;
    return 0;
}

static int examine_in_box(struct conn *conn, struct place *place, struct err *e)
{
    AUTO_BUF struct buf url = place_url(place, "/files/stat?follow=true");
    AUTO_JSON json_t *entry = api_call(conn, API_GET, &url, NULL, e);
    if (!entry)
        return -1;
    place->type = field_is(entry, "type", "directory") ? PLACE_DIRECTORY
                  : field_is(entry, "type", "file")    ? PLACE_FILE
                                                       : PLACE_SPECIAL;
    place->mode = (mode_t)strtoul(field_text(entry, "mode"), NULL, 8) & ACCESSPERMS;
    return 0;
}

int place_examine(struct conn *conn, struct place *place, bool must_exist, struct err *e)
{
    if (place->side == PLACE_STDIO) {
        place->type = PLACE_FILE;
        return 0;
    }
    place->type = PLACE_MISSING;
    int found =
        place->side == PLACE_BOX ? examine_in_box(conn, place, e) : examine_on_host(place, e);
    return found < 0 && (must_exist || e->kind != &ERR_NOT_FOUND) ? -1 : 0;
}

void place_free(struct place *place)
{
    free(place->box);
    free(place->path);
}
