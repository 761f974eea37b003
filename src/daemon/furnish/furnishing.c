#include "daemon/furnish/furnishing.h"

#include "base/mem.h"

#include <stdlib.h>

int furnishing_add(struct furnishing *out, const char *path, struct slice content, struct err *e)
{
    if (out->file_count == FURNISH_MAX_FILES)
        return err_set(e, &ERR_TOO_LARGE, "setting the box up takes more than %d files",
                       FURNISH_MAX_FILES);
    struct furnished_file *file = &out->files[out->file_count++];
    *file = (struct furnished_file){mem_strdup(path), 0644, .content.max = content.len + 1};
    buf_append(&file->content, content.ptr, content.len);
    return 0;
}

const char *furnishing_bundle(const struct furnishing *out)
{
    return out->only_home ? FURNISH_OWN_DIR "/ca-certificates.crt" : FURNISH_BUNDLE;
}

struct furnished_file *furnishing_last(struct furnishing *furnishing)
{
    return &furnishing->files[furnishing->file_count - 1];
}

void furnishing_set(struct furnishing *out, const char *variable, const char *value)
{
    if (!out->env)
        out->env = json_object();
    json_object_set_new(out->env, variable, json_string(value));
}

void furnishing_free(struct furnishing *furnishing)
{
    for (size_t i = 0; i < furnishing->file_count; i++) {
        free(furnishing->files[i].path);
        buf_free(&furnishing->files[i].content);
    }
    json_decref(furnishing->env);
    *furnishing = (struct furnishing){0};
}
