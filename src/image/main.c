/* hutch-image: does one job on the image store. The launcher starts it, as wire/image.h says. */
#include "base/fd.h"
#include "base/mem.h"
#include "image/confine.h"
#include "image/job.h"
#include "image/link.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static json_t *(*const JOBS[])(const struct job *, struct err *) = {
    [IMAGE_PULL] = job_pull,     [IMAGE_UNPACK] = job_unpack, [IMAGE_IMPORT] = job_import,
    [IMAGE_EXPORT] = job_export, [IMAGE_COMMIT] = job_commit, [IMAGE_COLLECT] = job_collect,
};

static json_t *run(enum image_job kind, enum image_ids ids, struct err *e)
{
    struct job job = {.store = {.blobs_fd = -1, .trees_fd = -1}, .fd = -1};
    int confined = confine_helper(kind, ids, e);
    AUTO_JSON json_t *request =
        link_take_request(IMAGE_LINK_FD, &job.fd, confined < 0 ? &(struct err){0} : e);
    job.request = request;
    json_t *result = NULL;
    if (confined == 0 && request && store_open(&job.store, "/" HOME_STORE, kind, ids, e) == 0)
        result = JOBS[kind](&job, e);
    /* Before the answer, on which the daemon may act at once. */
    store_close(&job.store);
    fd_drop(&job.fd);
    return result;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    umask(0);
    struct err e;
    json_t *result = NULL;
    uint64_t kind, ids;
    if (argc == 5 && strcmp(argv[1], IMAGE_REFUSE) == 0) {
        json_decref(link_take_request(IMAGE_LINK_FD, &(int){0}, &e));
        err_set(&e, err_kind_named(argv[2]), "%s", argv[3]);
        err_remedy(&e, "%s", argv[4]);
    } else if (argc == 3 && slice_to_u64(slice_str(argv[1]), &kind) && kind < ARRAY_LEN(JOBS) &&
               JOBS[kind] && slice_to_u64(slice_str(argv[2]), &ids) && ids <= IMAGE_IDS_SINGLE) {
        result = run(kind, ids, &e);
    } else {
        fputs("hutch starts this program itself.\n", stderr);
        return 125;
    }
    link_finish(result, &e);
    /* Exit handlers would look for files that are out of reach by now. */
    _exit(0);
}
