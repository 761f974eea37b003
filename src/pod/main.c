/* hutch-pod: the first process of each of a box's pod's containers. See wire/pod.h. */
#include "base/dir.h"
#include "base/log.h"
#include "pod/furnish.h"
#include "pod/serve.h"
#include "wire/pod.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int run(int argc, char **argv, struct err *e)
{
    /* Anywhere else, stopping "every process in the box" would reach all of the caller's. */
    if (getpid() != 1) {
        err_set(e, &ERR_USAGE, "hutch-pod runs only as the first process of a box's container");
        return err_remedy(e, "Use `hutch run`, and let nothing share or wrap the pod's processes.");
    }
    umask(0);
    dir_test_kernel();
    if (argc == 2 && strcmp(argv[1], POD_DELIVER_OPTION) == 0)
        return furnish_runtime(e);
    if (argc == 2 && strcmp(argv[1], POD_PREPARE_OPTION) == 0)
        return furnish_places(e);
    struct tls_key hutchs;
    uint64_t disk;
    if (argc == 4 && strcmp(argv[1], POD_SERVE_OPTION) == 0 && tls_key_parse(argv[2], &hutchs) &&
        slice_to_u64(slice_str(argv[3]), &disk))
        return serve(&hutchs, disk, e);
    err_set(e, &ERR_USAGE, "this hutch-pod does not know the arguments that it was given");
    return err_remedy(e, "Set kubernetes.runtime_image to the image of the daemon's own version.");
}

int main(int argc, char **argv)
{
    struct err e;
    if (run(argc, argv, &e) == 0)
        return EXIT_SUCCESS;
    /* The kubelet makes it the container's termination message. */
    log_failure(&e);
    return EXIT_FAILURE;
}
