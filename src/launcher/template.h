/* template.h: microVMs that have booted once, for all later ones to resume. Each is a saved sandbox
 * in HOME_TEMPLATES, named by the checksum of all that it depends on, and made by the first box
 * that needs it, before that has anything of its own. Its maker and remover hold an exclusive flock
 * on it, and readers a shared one. */
#pragma once

#include "launcher/sandbox.h"

#define HOME_TEMPLATES "templates"

/* Links into BOX_ORIGIN a machine that has touched no disk. */
int template_link_bare(struct sandbox *s, struct slice boot_key, struct err *e);
/* Links a machine in which the box is built, and gives the empty layer that one's disk. */
int template_link_ready(struct sandbox *s, struct slice boot_key, struct slice roots_key,
                        struct err *e);
