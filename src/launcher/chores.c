#include "launcher/chores.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "launcher/destroy.h"
#include "launcher/files.h"
#include "launcher/memory_import.h"
#include "launcher/serve.h"
#include "launcher/snapshot.h"
#include "launcher/vmm.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static int get_id(struct slice request, uint8_t tag, char id[BOX_ID_SIZE], struct err *e)
{
    if (msg_get_str(request, tag, id, BOX_ID_SIZE) && box_id_is_valid(id))
        return 0;
    return err_set(e, &ERR_INVALID, "the request names no %s", tag == LF_BOX ? "box" : "snapshot");
}

/* A name may go on after the id, as a draft's does. Those in except_fd are left out. */
static void send_ids(int dir_fd, int except_fd, uint8_t tag, int link_fd)
{
    AUTO_BUF struct buf m = {.max = LAUNCHER_MAX_MESSAGE};
    AUTO_DIR DIR *listing = dir_fd < 0 ? NULL : dir_list(dir_fd);
    for (const char *name = ""; listing && name;) {
        name = dir_next(listing);
        char id[BOX_ID_SIZE];
        snprintf(id, sizeof id, "%.*s", BOX_ID_SIZE - 1, name ? name : "");
        if (box_id_is_valid(id) && (except_fd < 0 || faccessat(except_fd, id, F_OK, 0) < 0))
            msg_put_str(&m, tag, id);
        if (m.len > (name ? m.max / 2 : 0)) {
            packet_send(link_fd, buf_slice(&m), NULL);
            buf_consume(&m, m.len);
        }
    }
}

/* After a power cut, the pool can have a volume whose box's directory was never written. */
static void list_boxes(const struct host *host, int link_fd)
{
    send_ids(host->boxes_fd, -1, LF_BOX, link_fd);
    send_ids(host->pool.fd, host->boxes_fd, LF_BOX, link_fd);
}

static void list_snapshots(const struct host *host, enum storage_kind kind, int link_fd)
{
    AUTO_FD int folder = snapshot_folder(host, kind);
    send_ids(folder, -1, LF_SNAPSHOT, link_fd);
}

static int take_snapshot(const struct host *host, struct slice request, struct buf *answer,
                         struct err *e)
{
    struct snapshot_order order = {.durably = !msg_get_u64(request, LF_FLEETING, 0),
                                   .with_memory = msg_get_u64(request, LF_WITH_MEMORY, 0)};
    struct snapshot_facts facts = {0};
    prctl(PR_SET_NAME, "hutch-snapshot", 0, 0, 0);
    if (get_id(request, LF_BOX, order.box, e) < 0 ||
        get_id(request, LF_SNAPSHOT, order.id, e) < 0 || snapshot_take(host, &order, &facts, e) < 0)
        return -1;
    msg_put_u64(answer, LF_STORAGE, facts.kind);
    msg_put_u64(answer, LF_USED_DISK, facts.size);
    if (order.with_memory)
        msg_put_u64(answer, LF_USED_MEMORY, facts.memory_size);
    return 0;
}

static int work(const struct host *host, struct slice request, int link_fd, struct buf *answer,
                struct err *e)
{
    char id[BOX_ID_SIZE];
    switch (msg_get_u64(request, LF_OP, 0)) {
    case LAUNCHER_DESTROY:
        return get_id(request, LF_BOX, id, e) < 0 ? -1 : destroy(host, id, e);
    case LAUNCHER_SNAPSHOT:
        return take_snapshot(host, request, answer, e);
    case LAUNCHER_FORGET:
        return get_id(request, LF_SNAPSHOT, id, e) < 0 ? -1 : snapshot_forget(host, id, e);
    case LAUNCHER_ADMIT:
        return get_id(request, LF_SNAPSHOT, id, e) < 0
                   ? -1
                   : memory_import_admit(host, id, request, answer, e);
    case LAUNCHER_PROBE:
        return vmm_probe(request, answer, e);
    case LAUNCHER_LIST:
        list_boxes(host, link_fd);
        return 0;
    default:
        list_snapshots(host, STORAGE_POOL, link_fd);
        list_snapshots(host, STORAGE_DIRECTORY, link_fd);
        return 0;
    }
}

int chores_start(const struct host *host, struct slice request, int link_fd, struct err *e)
{
    pid_t launcher = getpid(), worker = fork();
    if (worker != 0)
        return worker < 0 ? err_sys(e, "start a worker") : 0;
    /* The next daemon would not know why the box is frozen, and would only remove the result. */
    if (msg_get_u64(request, LF_OP, 0) == LAUNCHER_SNAPSHOT)
        files_die_with(launcher);
    serve_leave(host, &link_fd, 1);
    fcntl(link_fd, F_SETFL, 0);
    struct buf answer = {.max = KIB(2)};
    msg_put_u64(&answer, LF_OP, 0);
    if (work(host, request, link_fd, &answer, e) < 0)
        msg_put_err(&answer, e);
    packet_send(link_fd, buf_slice(&answer), NULL);
    _exit(0);
}
