#include "warden/gvisor_bundle.h"

#include "base/fd.h"
#include "base/mem.h"
#include "wire/guest.h"
#include "wire/msg.h"
#include "wire/steward.h"
#include "wire/warden.h"
#include "json/json.h"

#include <fcntl.h>
#include <sys/statvfs.h>

/* Within gVisor: BOX_ROOT_CAPS, and what the steward needs to build and watch a box. */
static json_t *capabilities(void)
{
    static const char *const names[] = {
        "CAP_CHOWN",     "CAP_DAC_OVERRIDE", "CAP_FOWNER",       "CAP_FSETID",  "CAP_KILL",
        "CAP_SETUID",    "CAP_SETGID",       "CAP_SETPCAP",      "CAP_SETFCAP", "CAP_SYS_PTRACE",
        "CAP_SYS_ADMIN", "CAP_NET_ADMIN",    "CAP_SYS_RESOURCE",
    };
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        json_array_append_new(list, json_string(names[i]));
    return json_pack("{sOsOsO}", "bounding", list, "effective", list, "permitted", list);
}

/* gVisor caches the rest of the tree, which only it changes. These it must look at each time. */
static int add_live_mounts(json_t *mounts, struct slice live, struct err *e)
{
    struct slice field;
    for (int i = 0; msg_next(&live, WF_LIVE, &field); i++) {
        AUTO_FREE char *source = mem_format(JAIL_LIVE "/%d", i);
        AUTO_FREE char *target = slice_dup(field);
        struct statvfs about;
        if (statvfs(source, &about) < 0)
            continue; /* a box that is only revived has none */
        json_t *mount =
            json_pack("{s:s,s:s,s:s,s:[ss]}", "destination", target, "source", source, "type",
                      "bind", "options", "rbind", about.f_flag & ST_RDONLY ? "ro" : "rw");
        if (json_array_append_new(mounts, mount) < 0)
            return err_set(e, &ERR_INVALID, "gVisor needs a mount's path to be UTF-8");
    }
    return 0;
}

/* The gofer insists on being root of a user namespace. */
static json_t *one_id_as_root(void)
{
    AUTO_JSON json_t *map =
        json_pack("[{s:i,s:i,s:i}]", "containerID", 0, "hostID", GUEST_UID, "size", 1);
    return json_pack("{s:[{s:s}],s:O,s:O}", "namespaces", "type", "user", "uidMappings", map,
                     "gidMappings", map);
}

int gvisor_bundle_write(const char *directory, struct slice live, bool one_id, struct err *e)
{
    /* Unless /tmp is listed, runsc covers an empty one with memory. It skips an unknown type. */
    AUTO_JSON json_t *mounts =
        json_pack("[{s:s,s:s,s:s}]", "destination", "/tmp", "source", "none", "type", "as-it-is");
    if (add_live_mounts(mounts, live, e) < 0)
        return -1;
    json_t *process =
        json_pack("{s:[sss],s:[ss],s:s,s:{s:i,s:i},s:o}", "args", GUEST_RUNTIME_DIR "/guest",
                  STEWARD_OPTION, one_id ? STEWARD_GVISOR_ONE_ID : STEWARD_GVISOR, "env", "PATH=/",
                  "HOME=/", "cwd", "/", "user", "uid", 0, "gid", 0, "capabilities", capabilities());
    AUTO_JSON json_t *config = json_pack(
        "{s:s,s:o,s:{s:s},s:O,s:o}", "ociVersion", "1.0.2", "process", process, "root", "path",
        JAIL_BOX, "mounts", mounts, "linux", one_id ? one_id_as_root() : json_object());
    AUTO_BUF struct buf text = {.max = MIB(1)};
    AUTO_FREE char *path = mem_format("%s/config.json", directory);
    json_write(&text, config);
    if (file_create(AT_FDCWD, path, 0644, buf_slice(&text)) < 0)
        return err_sys(e, "describe the box to runsc");
    return 0;
}
