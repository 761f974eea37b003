/* boxes.h: the attached boxes, and the daemon's orders about them. Each order of wire/gate.h is
 * answered through link_done(), at once or later. */
#pragma once

#include "gate/box.h"

/* Takes fd. */
void boxes_attach(const json_t *order, int fd);
void boxes_visit(const json_t *order, int fd);
void boxes_update(const json_t *order);
void boxes_detach(const json_t *order);
void boxes_sync(const json_t *order);

/* The box of the same principal that has this id or name, or NULL. */
struct box *boxes_find_peer(const struct box *box, const char *id_or_name);
