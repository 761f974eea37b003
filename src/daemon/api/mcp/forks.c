#include "daemon/api/mcp/forks.h"

#include <string.h>

static struct task sweeper;
static struct listener boxes_changed;

/* NULL if it is not such a fork. */
static const char *served_id_of(const struct box *box)
{
    const char *id = json_text_at(json_object_get(box->settings, "labels"), MCP_FORK_LABEL, NULL);
    return json_text_at(box->settings, "parent", NULL) ? id : NULL;
}

/* Anybody can write a label, but only a fork has the family. */
static bool is_fork_of(const struct box *box, const struct box *served)
{
    const char *id = served_id_of(box);
    return id && strcmp(id, served->id) == 0 && strcmp(box->family, served->family) == 0;
}

struct box *mcp_find_fork(const struct box *served, const char *id)
{
    AUTO_BOX struct box *box = box_find_by_id(id);
    return box && is_fork_of(box, served) ? box_reference(box) : NULL;
}

json_t *mcp_list_forks(const struct box *served)
{
    json_t *ids = json_array();
    const struct box *box;
    LIST_FOREACH (box, &live_boxes, link)
        if (is_fork_of(box, served))
            json_array_append_new(ids, json_string(box->id));
    return ids;
}

void mcp_end_forks(const struct box *served)
{
    struct box *box;
    LIST_FOREACH (box, &live_boxes, link)
        if (is_fork_of(box, served))
            box_end(box, REASON_STOPPED, "a grant was taken from the box that it is a fork of");
}

static void sweep(void *unused)
{
    (void)unused;
    struct box *box;
    LIST_FOREACH (box, &live_boxes, link) {
        const char *id = box->reason || box->stopped ? NULL : served_id_of(box);
        const struct box *served = id ? box_find_live(id) : NULL;
        if (id && (!served || served->reason))
            box_forget(box);
    }
}

void mcp_watch_forks(void)
{
    task_init(&sweeper, sweep, NULL);
    bell_listen(&live_families_changed, &boxes_changed, &sweeper);
    task_wake(&sweeper);
}
