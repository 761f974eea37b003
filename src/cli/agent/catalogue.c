#include "cli/agent/catalogue.h"

#include "base/mem.h"
#include "base/suggest.h"
#include "cli/agent/rows.h"
#include "cli/daemon.h"
#include "cli/input.h"
#include "cli/path.h"
#include "policy/document.h"

#include <errno.h>
#include <sys/stat.h>

static const uint8_t BUILT_IN[] = {
#include "agents.inc"
};

char *catalogue_path(struct err *e)
{
    const struct home *home = daemon_home(e);
    return home ? path_join(home->path, slice_str("agents.yaml")) : NULL;
}

json_t *catalogue_read(struct err *e)
{
    AUTO_JSON json_t *rows = rows_parse(slice_of(BUILT_IN, sizeof BUILT_IN), "agents.yaml", e);
    AUTO_FREE char *path = rows ? catalogue_path(e) : NULL;
    if (!path)
        return NULL;
    if (lstat(path, &(struct stat){0}) < 0 && errno == ENOENT)
        return json_incref(rows);
    AUTO_BUF struct buf text = {.max = POLICY_MAX_SIZE};
    json_t *own =
        input_read_file(path, &text, e) < 0 ? NULL : rows_parse(buf_slice(&text), path, e);
    if (!own)
        return NULL;
    json_object_update_new(rows, own);
    return json_incref(rows);
}

const json_t *catalogue_find(json_t *rows, const char *name, struct err *e)
{
    const json_t *row = json_object_get(rows, name);
    if (row)
        return row;
    struct suggestion nearest = {.typed = name};
    const char *known;
    json_object_foreach (rows, known, row)
        suggest_consider(&nearest, known);
    err_set(e, &ERR_NOT_FOUND, "there is no agent '%.100s'", name);
    if (nearest.best)
        err_remedy(e, "Did you mean '%s'?", nearest.best);
    else
        err_remedy(e, "`hutch agent` lists them, and HUTCH_HOME/agents.yaml can add one.");
    return NULL;
}
