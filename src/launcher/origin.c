#include "launcher/origin.h"

#include "base/fd.h"
#include "launcher/disk.h"
#include "launcher/keeper_find.h"
#include "launcher/sandbox_start.h"

#include <errno.h>
#include <string.h>

static int prepare(struct launch *launch, struct err *e)
{
    if (start_choose_ids(launch, e) < 0 || sandbox_resolve(launch, e) < 0)
        return -1;
    return layer_prepare(launch, e);
}

static int begin(struct launch *launch, struct err *e)
{
    struct launch_spec *spec = &launch->spec;
    struct source *source = &launch->layer.source;
    if (spec->origin != ORIGIN_EMPTY) {
        if (source_open_snapshot(launch->host, spec->snapshot, source, e) < 0)
            return -1;
        spec->image = source->record.image;
    }
    if (spec->origin == ORIGIN_FORK && record_reopen_grants(&source->record, launch, e) < 0)
        return -1;
    AUTO_RECORD struct record record = {0};
    record_of_launch(launch, &record);
    if (record_write(launch->dir_fd, &record, spec->persistent) < 0)
        return err_sys(e, "write the box's record");
    return prepare(launch, e);
}

static int revive(struct launch *launch, struct err *e)
{
    /* A box from before there were records is of the `host` image. */
    AUTO_RECORD struct record record = {0};
    if (record_read(launch->dir_fd, &record) < 0 && errno != ENOENT)
        return err_sys(e, "read the box's record");
    launch->spec.image = record.image;
    launch->spec.persistent = record.persistent;
    /* Nothing of the box's runs again, and gVisor's layer is a container's. */
    launch->spec.walls = record.walls == WALLS_MICROVM ? WALLS_MICROVM : WALLS_NAMESPACES;
    return prepare(launch, e);
}

static int open_rollback(struct launch *launch, struct err *e)
{
    struct source *source = &launch->layer.source;
    if (source_open_snapshot(launch->host, launch->spec.snapshot, source, e) < 0)
        return -1;
    const struct launch_image *ours = &launch->spec.image, *theirs = &source->record.image;
    if (strcmp(ours->tree, theirs->tree) == 0 && ours->on_host == theirs->on_host)
        return 0;
    err_set(e, &ERR_CONFLICT, "the snapshot lies on another image than the box does");
    return err_remedy(e, "Make a new box from it with `hutch create --image SNAPSHOT`.");
}

static int begin_again(struct launch *launch, struct err *e)
{
    struct launch_spec *spec = &launch->spec;
    AUTO_FD int lock_fd = record_lock(launch->dir_fd);
    AUTO_RECORD struct record record = {0};
    if (lock_fd < 0 || record_read(launch->dir_fd, &record) < 0)
        return source_explain_no_record(launch->host, spec->id, e);
    spec->image = record.image;
    spec->persistent = record.persistent;
    spec->walls = record.walls;
    if (record_reopen_grants(&record, launch, e) < 0 ||
        (spec->origin == ORIGIN_ROLLBACK && open_rollback(launch, e) < 0) || prepare(launch, e) < 0)
        return -1;
    if (spec->origin == ORIGIN_ROLLBACK)
        launch->layer.lock_fd = fd_take(&lock_fd);
    return keeper_end(launch->dir_fd, KEEPER_KEEP_FILES, e);
}

int origin_resolve(struct launch *launch, struct err *e)
{
    launch->layer.source = SOURCE_INIT;
    if (launch->spec.revive)
        return revive(launch, e);
    return launch_spec_is_again(&launch->spec) ? begin_again(launch, e) : begin(launch, e);
}
