#include "daemon/core/door/manifest.h"

#include "base/fd.h"
#include "base/home.h"
#include "policy/document.h"
#include "wire/msg.h"

/* One byte too many is enough for the parser to refuse it. */
static json_t *read_manifest(int fd, struct err *e)
{
    AUTO_BUF struct buf text = {.max = POLICY_MAX_SIZE + 1};
    for (ssize_t n = 1; n > 0 && text.len < text.max;) {
        n = fd_read_into(fd, &text, text.max - text.len);
        if (n < 0) {
            err_sys(e, "read " HOME_MANIFEST);
            return NULL;
        }
    }
    return policy_parse(buf_slice(&text), HOME_MANIFEST, DOCUMENT_MANIFEST, e);
}

int manifest_fetch(struct link *link, struct task *owner, json_t **out, struct err *e)
{
    if (link->fd < 0)
        return link_open(link, LAUNCHER_MANIFEST, slice_str(""), owner, e);
    struct slice answer = {0};
    AUTO_FDS struct packet_fds fds = {0};
    int heard = link_receive(link, &answer, &fds);
    if (heard == 0)
        return 0;
    link_close(link);
    if (heard < 0)
        return err_set(e, &ERR_INTERNAL, "the launcher did not say whether there is a manifest");
    bool has_failed = msg_get_err(answer, e) < 0;
    *out = fds.count && !has_failed ? read_manifest(fds.fd[0], e) : NULL;
    has_failed = has_failed || (fds.count && !*out);
    backends_heed(*out, has_failed ? e : NULL);
    return has_failed ? -1 : 1;
}
