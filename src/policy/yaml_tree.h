/* yaml_tree.h: a strict subset of YAML, as JSON that remembers where each part was written. Without
 * quotes, only true, false, null and plain decimal numbers are anything but text. */
#pragma once

#include "json/json.h"

/* A member or an item of a tree, or with no parent its root. */
struct spot {
    const json_t *parent;
    const char *key; /* NULL for an item */
    size_t index;
    bool on_key;
};

struct yaml_tree {
    const char *name; /* for errors */
    json_t *root, *places;
};

#define AUTO_YAML_TREE __attribute__((cleanup(yaml_tree_free)))

/* Set the tree's name first. */
int yaml_tree_read(struct yaml_tree *tree, struct slice text, struct err *e);
/* Puts "NAME:LINE:COLUMN: " before the cause of e. Always returns -1. */
int yaml_tree_blame(const struct yaml_tree *tree, struct spot spot, struct err *e);
void yaml_tree_free(struct yaml_tree *tree);
