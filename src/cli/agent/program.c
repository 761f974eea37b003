#include "cli/agent/program.h"

#include "base/fd.h"
#include "base/text.h"
#include "cli/executable.h"
#include "cli/fields.h"
#include "cli/path.h"
#include "cli/toolchain/search_path.h"
#include "cli/toolchain/toolchain.h"
#include "cli/variable.h"
#include "wire/guest.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NODE_MODULES "/node_modules/"
#define INTERPRETERS "/opt/hutch-agent"

enum { PACKAGE_DEPTH = 2 };

static char *search(const char *name)
{
    if (*name == '/')
        return executable_is_at(name) ? mem_strdup(name) : NULL;
    return executable_find(variable_or("PATH", ""), name);
}

char *program_find(const json_t *row)
{
    return search(field_text(row, "program"));
}

/* Where the box has this path, which has no links; or NULL. */
static char *place_in_box(const struct new_box *plan, const char *real)
{
    if (search_path_is_system(real))
        return mem_strdup(real);
    if (text_path_is_within(real, plan->project.directory))
        return mem_format(GUEST_PROJECT_DIR "%s", real + strlen(plan->project.directory));
    const struct grant *grant = grants_showing(&plan->grants, real);
    return grant && text_path_is_within(real, grant->source)
               ? mem_format("%s%s", grant->place.target, real + strlen(grant->source))
               : NULL;
}

/* The directory whose other files it needs, or NULL if it stands alone. */
static char *package_of(const char *real, const char *mark)
{
    const char *modules = strstr(real, NODE_MODULES);
    if (modules)
        return slice_dup(slice_of(real, (size_t)(modules - real) + strlen(NODE_MODULES) - 1));
    AUTO_FREE char *directory = mem_strdup(real);
    char *slash;
    for (int i = 0; mark && i < PACKAGE_DEPTH && (slash = strrchr(directory, '/')); i++) {
        *slash = '\0';
        AUTO_FREE char *sign = path_join(directory, slice_str(mark));
        if (*directory && access(sign, F_OK) == 0)
            return mem_strdup(directory);
    }
    return NULL;
}

static char *provide(struct new_box *plan, const char *found, const char *mark, struct err *e)
{
    AUTO_FREE char *real = realpath(found, NULL);
    if (!real) {
        err_file(e, "cannot open %s", found);
        return NULL;
    }
    AUTO_FREE char *place = place_in_box(plan, real);
    if (place) {
        /* A version manager's shim is a link to one program, which goes by the link's name. */
        AUTO_FREE char *parent = path_parent(found);
        AUTO_FREE char *real_parent = realpath(parent, NULL);
        AUTO_FREE char *beside = real_parent ? place_in_box(plan, real_parent) : NULL;
        bool is_shim = beside && !strstr(real, NODE_MODULES) && strcmp(place, real) == 0;
        return is_shim ? path_join(beside, path_name(found)) : mem_strdup(place);
    }
    AUTO_FREE char *package = package_of(real, mark);
    if (package ? toolchain_add_directory(package, &plan->grants, e) < 0
                : grants_add_file(&plan->grants, real, real, e) < 0)
        return NULL;
    return mem_strdup(real);
}

/* NAME, if the file starts with `#!/usr/bin/env NAME`. */
static char *interpreter_of(const char *path)
{
    char head[128] = "";
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, head, sizeof head - 1) < 0)
        return NULL;
    struct slice name = slice_of(head, strcspn(head, "\r\n"));
    bool is_plain = slice_skip(&name, "#!/usr/bin/env ") && name.len &&
                    !memchr(name.ptr, ' ', name.len) && !memchr(name.ptr, '/', name.len);
    return is_plain ? slice_dup(name) : NULL;
}

/* For a Node that is in none of the toolchains, such as one unpacked in /opt. */
static int provide_interpreter(struct new_box *plan, const char *script, struct err *e)
{
    AUTO_FREE char *name = interpreter_of(script);
    AUTO_FREE char *found = name ? search(name) : NULL;
    AUTO_FREE char *real = found ? realpath(found, NULL) : NULL;
    AUTO_FREE char *place = real ? place_in_box(plan, real) : NULL;
    json_t *env = json_object_get(plan->request, "env");
    if (!real || place || !json_text_at(env, "PATH", NULL))
        return 0;
    AUTO_FREE char *target = path_join(INTERPRETERS, slice_str(name));
    json_object_set_new(env, "PATH", json_sprintf(INTERPRETERS ":%s", field_text(env, "PATH")));
    return grants_add_file(&plan->grants, real, target, e);
}

char *program_add(const json_t *row, bool is_host_image, struct new_box *plan, struct err *e)
{
    const char *name = field_text(row, "program"), *install = json_text_at(row, "install", NULL);
    if (!is_host_image)
        return mem_strdup(name);
    AUTO_FREE char *found = search(name);
    if (!found) {
        err_set(e, &ERR_NOT_FOUND, "%s is not %s", name,
                *name == '/' ? "a program" : "on your PATH");
        if (install)
            err_remedy(e, "Install it with `%s`.", install);
        else
            err_remedy(e, "Install it, or correct `program` in HUTCH_HOME/agents.yaml.");
        return NULL;
    }
    AUTO_FREE char *place = provide(plan, found, json_text_at(row, "package", NULL), e);
    return place && provide_interpreter(plan, found, e) == 0 ? mem_strdup(place) : NULL;
}
