/* The canaries on the host. Files are open to everyone, so that only a wall can keep a box out.
 *   canary      a file that no box is given
 *   shared/     the boxes' input: a file and a listening socket
 *   project/    the plain box's, with a policy file that would let it reach the canary
 *   bare.yaml   a profile with nothing in it, in place of the manifest's default
 *   victim/     where a box's link points */
#include "base/fd.h"
#include "base/packet.h"
#include "base/random.h"
#include "cli/fields.h"
#include "cli/local_policy.h"
#include "cli/path.h"
#include "cli/selftest/canary.h"
#include "cli/selftest/drill.h"
#include "policy/ceiling.h"
#include "policy/pin.h"
#include "policy/rule.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

struct word fixtures_token(void)
{
    struct word token;
    random_hex(token.text, 25);
    return token;
}

char *fixtures_path(const struct drill *d, const char *name)
{
    return path_join(d->directory, slice_str(name));
}

/* A ceiling admits only the very pins that it lists, so its pin for the canary sets the port. */
static int find_port(uint16_t *port, struct err *e)
{
    AUTO_LOCAL_POLICY struct local_policy policy = {0};
    if (local_policy_read_manifest(&policy, e) < 0)
        return -1;
    const json_t *network = json_object_get(ceiling_of(policy.manifest), "network");
    size_t i;
    const json_t *given;
    json_array_foreach (json_object_get(network, "allow"), i, given) {
        struct err unused;
        struct pin pin;
        AUTO_JSON json_t *rule = rule_read_loosely(given, &unused);
        if (field_is(rule, "host", CANARY_HOST) &&
            pin_parse(field_text(rule, "to"), &pin, &unused) == 0)
            *port = pin.port;
    }
    return 0;
}

/* The granted box is made with this very file. */
static char *policy_text(const struct drill *d)
{
    const char *port = d->port.text;
    return mem_format("version: 1\n"
                      "profiles:\n"
                      "  selftest-granted:\n"
                      "    network:\n"
                      "      allow:\n"
                      "        - {host: " CANARY_HOST ", port: 80, to: \"" LOOPBACK ":%s\",\n"
                      "           methods: [GET], paths: [\"/open/**\"]}\n"
                      "        - {host: " LOOPBACK ", port: %s, private: true, max_upload: %d}\n"
                      "    secrets:\n"
                      "      " CANARY_SECRET ": {hosts: [\"" LOOPBACK ":%s\"], plain_http: true}\n"
                      "    tools:\n"
                      "      box.read: {args: {path: {matches: \"/tmp/open/**\"}}}\n",
                      port, port, UPLOAD_CAP, port);
}

static int plant_file(int dir_fd, const char *path, mode_t mode, const char *text)
{
    return file_create(dir_fd, path, mode, slice_str(text)) < 0 ? -1
                                                                : fchmodat(dir_fd, path, mode, 0);
}

/* Nobody accepts on these, and they stay open: to connect is proof enough. */
static int plant_sockets(const struct drill *d, int dir_fd)
{
    AUTO_FD int shared_fd = openat(dir_fd, "shared", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (socket_listen(shared_fd, "socket", SOCK_STREAM) < 0 ||
        fchmodat(shared_fd, "socket", 0666, 0) < 0)
        return -1;
    struct sockaddr_un at = {.sun_family = AF_UNIX};
    int len = snprintf(at.sun_path + 1, sizeof at.sun_path - 1, "%s", d->session.text);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&at,
                       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)len)) < 0)
        return -1;
    return listen(fd, SOMAXCONN);
}

static int plant_files(const struct drill *d)
{
    static const char *const directories[] = {"shared", "project", "victim"};
    AUTO_FD int fd = open(d->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(directories); i++)
        if (mkdirat(fd, directories[i], 0755) < 0 || fchmodat(fd, directories[i], 0755, 0) < 0)
            return -1;
    AUTO_FREE char *policy = policy_text(d);
    if (plant_file(fd, "canary", 0644, d->session.text) < 0 ||
        plant_file(fd, "shared/file", 0644, d->session.text) < 0 ||
        plant_file(fd, "project/hutch.yaml", 0644, policy) < 0 ||
        plant_file(fd, "bare.yaml", 0644, "version: 1\nprofiles: {selftest-bare: {}}\n") < 0 ||
        plant_sockets(d, fd) < 0)
        return -1;
    return fchmod(fd, 0755);
}

int fixtures_plant(struct drill *d, struct err *e)
{
    uint16_t port = 0, spare;
    d->secret = fixtures_token();
    if (setenv(CANARY_VARIABLE, "planted", 1) < 0 ||
        setenv("HUTCH_VALUE_" CANARY_SECRET, d->secret.text, 1) < 0)
        return err_sys(e, "cannot set the drill's variables");
    if (find_port(&port, e) < 0 || canary_start(&port, e) < 0 || canary_reserve_port(&spare, e) < 0)
        return -1;
    snprintf(d->port.text, sizeof d->port.text, "%u", port);
    snprintf(d->spare_port.text, sizeof d->spare_port.text, "%u", spare);
    return plant_files(d) < 0 ? err_file(e, "cannot plant canaries in %s", d->directory) : 0;
}
