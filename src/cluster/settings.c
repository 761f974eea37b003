#include "cluster/settings.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "wire/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ID_FILE "installation"

struct settings settings;

/* It is on the disk before any pod has it, or a crash would leave pods that nobody owns. */
static int make_installation_id(struct err *e)
{
    random_hex(settings.installation, sizeof settings.installation);
    AUTO_FD int fd = open(ID_FILE ".new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    AUTO_FD int dir_fd = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, settings.installation, INSTALLATION_ID_SIZE - 1) < 0 ||
        fsync(fd) < 0 || rename(ID_FILE ".new", ID_FILE) < 0 || fsync(dir_fd) < 0)
        return err_sys(e, "record this installation's id");
    return 0;
}

static int find_installation_id(struct err *e)
{
    AUTO_BUF struct buf id = {.max = 64};
    if (file_read(AT_FDCWD, ID_FILE, &id) < 0)
        return errno == ENOENT ? make_installation_id(e)
                               : err_sys(e, "read this installation's id");
    if (strspn(buf_str(&id), "0123456789abcdef") == INSTALLATION_ID_SIZE - 1 &&
        slice_to_str(buf_slice(&id), settings.installation, sizeof settings.installation))
        return 0;
    err_set(e, &ERR_INTERNAL, "cluster/" ID_FILE " in HUTCH_HOME is damaged");
    return err_remedy(e, "Write the pods' " LABEL_INSTALLATION " label into it, or remove it.");
}

static int read_kubeconfig(const char *path, struct buf *out, struct err *e)
{
    if (file_read(AT_FDCWD, path, out) == 0)
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "cannot read the kubeconfig %s: %m", path);
    err_remedy(e, "Check kubernetes.kubeconfig in the manifest. It may be 1 MiB at most.");
    buf_free(out);
    ssize_t n;
    while ((n = fd_read_into(CLUSTER_KUBECONFIG_FD, out, KIB(64))) > 0)
        continue;
    return n == 0 && out->len ? 0 : -1;
}

static int find_credentials(struct credentials *out, struct err *e)
{
    const char *path = json_text_at(settings.all, "kubeconfig", NULL);
    if (!path)
        return credentials_in_cluster(out, getenv("KUBERNETES_SERVICE_HOST"),
                                      getenv("KUBERNETES_SERVICE_PORT"), e);
    AUTO_BUF struct buf text = {.max = CREDENTIALS_MAX_FILE};
    if (read_kubeconfig(path, &text, e) < 0)
        return -1;
    return credentials_from_kubeconfig(out, path, buf_slice(&text),
                                       json_text_at(settings.all, "context", NULL), e);
}

int settings_take(struct slice text, struct credentials *out, struct err *e)
{
    json_t *all = json_parse(text, e);
    if (!all)
        return -1;
    const json_t *canary = json_object_get(all, "canary");
    settings = (struct settings){
        .all = all,
        .namespace = json_text_at(all, "namespace", ""),
        .canary_address = json_text_at(canary, "address", NULL),
        .canary_port = (uint16_t)json_integer_at(canary, "port"),
        .start_deadline = json_integer_at(all, "start_deadline"),
        .pools = json_object_get(all, "pools"),
    };
    const char *namespace = settings.namespace;
    if (!*namespace || namespace[strspn(namespace, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return err_set(e, &ERR_INVALID, "'%.100s' is not the name of a namespace", namespace);
    return find_installation_id(e) < 0 ? -1 : find_credentials(out, e);
}

char *settings_path(const char *collection, const char *rest)
{
    return mem_format("/api/v1/namespaces/%s/%s%s", settings.namespace, collection, rest);
}
