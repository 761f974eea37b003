/* traits.h: a file's owner, mode, time and extended attributes, as far as an image keeps them. */
#pragma once

#include "base/buf.h"
#include "wire/image.h"

#include <sys/stat.h>

enum { TRAITS_MAX_ID = 65535, TRAITS_NOBODY = 65534 };

/* Capabilities and user.*, but nothing that an overlay would act on. */
bool traits_keeps_xattr(const char *name);

typedef void xattr_visitor(void *context, const char *name, struct slice value);

/* Visits those that are kept. */
void traits_visit_xattrs(int fd, xattr_visitor *visit, void *context);
/* Gives st's owner, mode and modification time to what is at name, which is not followed, or to
 * fd itself if name is NULL. Sets errno. Extended attributes come afterwards: chown clears some. */
int traits_apply(int fd, const char *name, const struct stat *st, enum image_ids ids);
int traits_set_time(int fd, struct timespec mtime);
