#include "daemon/core/drive/contents.h"

#include "base/dir.h"
#include "base/random.h"
#include "daemon/core/drive/drive.h"
#include "daemon/store/drive.h"
#include "loop/loop.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define DIRECTORY "drive"

enum { MARK_LENGTH = 16, NAMES_AT_ONCE = 200 };

static int directory = -1;
static char own_mark[MARK_LENGTH + 1]; /* begins each name that this daemon gives */
static struct task sweeper;
static DIR *unswept;

static void sweep_step(void *unused)
{
    (void)unused;
    for (int i = 0; i < NAMES_AT_ONCE; i++) {
        const char *name = dir_next(unswept);
        if (!name) {
            dir_drop(&unswept);
            return;
        }
        if (strncmp(name, own_mark, MARK_LENGTH) != 0 && !store_has_drive_content(name))
            unlinkat(directory, name, 0);
    }
    task_wake_in(&sweeper, 0);
}

int drive_contents(struct err *e)
{
    if (directory >= 0)
        return directory;
    directory = dir_make_path(AT_FDCWD, DIRECTORY, 0700);
    if (directory < 0)
        return err_sys(e, "open the drive's directory");
    random_hex(own_mark, sizeof own_mark);
    unswept = dir_list(directory);
    task_init(&sweeper, sweep_step, NULL);
    if (unswept)
        task_wake(&sweeper);
    return directory;
}

void drive_start(void)
{
    if (access(DIRECTORY, F_OK) == 0)
        drive_contents(&(struct err){0});
}

void drive_contents_name(char name[CONTENT_NAME_SIZE])
{
    memcpy(name, own_mark, MARK_LENGTH);
    random_hex(name + MARK_LENGTH, CONTENT_NAME_SIZE - MARK_LENGTH);
}
