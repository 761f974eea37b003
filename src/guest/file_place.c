/* PLACE. */
#include "guest/file_call.h"

#include "base/mem.h"
#include "base/text.h"
#include "guest/place.h"
#include "guest/settings.h"
#include "wire/guest.h"
#include "wire/msg.h"
#include "wire/own_files.h"

#include <string.h>
#include <unistd.h>

static int place_part(const struct file_call *call, struct slice part, struct err *e)
{
    struct slice fallback = {0};
    AUTO_BUF struct buf text = {.max = OWN_MAX_FILE};
    if (!slice_take(&part, msg_get_u64(call->request, GF_OFFSET, 0), &fallback))
        return err_set(e, &ERR_INVALID, "the offset is beyond the data");
    if (place_read_theirs(call->path, &text, e) < 0)
        return -1;
    bool has_theirs = text.len;
    if (!has_theirs && msg_get_u64(call->request, GF_IF_PRESENT, 0))
        return 0;
    place_end_line(&text);
    buf_printf(&text, OWN_BEGIN ".\n");
    buf_append(&text, fallback.ptr, has_theirs ? 0 : fallback.len);
    buf_append(&text, part.ptr, part.len);
    if (!buf_printf(&text, OWN_END "\n") || text.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "%s would be over %d bytes", call->path, OWN_MAX_FILE);
    return place_in_etc(call->path, buf_slice(&text), e);
}

static int place_whole(const struct file_call *call, struct slice content, struct err *e)
{
    struct stat st;
    if (msg_get_u64(call->request, GF_IF_PRESENT, 0) &&
        (lstat(call->path, &st) < 0 || !S_ISREG(st.st_mode)))
        return 0;
    mode_t mode = (mode_t)msg_get_u64(call->request, GF_MODE, 0644) & 0777;
    if (settings()->has_image_user && mode == 0644 && text_path_is_within(call->path, "/etc"))
        return place_in_etc(call->path, content, e);
    if (!msg_get_u64(call->request, GF_IN_HOME, 0) || !text_path_is_within(call->path, USER_HOME))
        return place_file(call->path, content, mode, e);
    struct user user;
    user_of_id(user_ordinary_id(), &user);
    AUTO_FREE char *path = mem_format("%s%s", user.home, call->path + strlen(USER_HOME));
    return place_file(path, content, mode, e);
}

int file_op_place(struct file_call *call, struct err *e)
{
    AUTO_BUF struct buf content = {.max = OWN_MAX_FILE};
    struct slice data;
    int status;
    while ((status = file_call_receive(call, &data, e)) > 0)
        if (!buf_append(&content, data.ptr, data.len))
            return err_set(e, &ERR_TOO_LARGE, "%s is over %d bytes", call->path, OWN_MAX_FILE);
    if (status < 0)
        return -1;
    switch (msg_get_u64(call->request, GF_PLACING, GUEST_PLACE_WHOLE)) {
    case GUEST_PLACE_PART:
        return place_part(call, buf_slice(&content), e);
    case GUEST_PLACE_APT_SOURCES:
        return place_apt_sources(call->path, buf_slice(&content), e);
    default:
        return place_whole(call, buf_slice(&content), e);
    }
}
