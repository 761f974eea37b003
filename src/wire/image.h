/* image.h: the daemon and the image helper, `hutch-image`, as JSON carried by loop/courier.h.
 *
 * The launcher starts one helper for each job, confined to what that kind of job needs. The daemon
 * sends one request. The helper sends any number of {op: "progress", what, done, total?} and then
 * {op: "done", result} or {op: "done", error}, the latter like json_from_err()'s member. If the
 * link closes, it gives up. However it ends, the store is consistent.
 *
 * The store, HOME_STORE, is the helpers' alone; the daemon keeps only names and IMAGE records.
 *   blobs/HEX   manifests, configurations and layers, by their SHA-256
 *   trees/HEX   a whole root, which never changes and which boxes share. Files have the ids that a
 *               box sees. One that is `on_host` has whiteouts for what it deletes, and no opaque
 *               directory.
 *
 * IMAGE is {id, tree, on_host, size, layers, created, config}. `id` is "sha256:HEX", its
 * manifest's. `size` is that of its tree's files. `created` may be null. `config` is OCI's: {Env?,
 * WorkingDir?, User?, Entrypoint?, Cmd?}, with those types checked. */
#pragma once

#define HOME_STORE "store"
#define STORE_BLOBS "blobs"
#define STORE_TREES "trees"

/* The launcher runs `hutch-image JOB IDS` in the directory that is to be its root, where the store
 * is HOME_STORE; or `hutch-image refuse CODE CAUSE REMEDY`, to have an error of its own reported.
 */
#define IMAGE_REFUSE "refuse"
/* In that root, read-only. A commit's subject has the first four. It has the last if it is on
 * `host`, and so has an export. */
#define SUBJECT_TREE "/subject/tree"       /* a link whose target is its tree's name, or "host" */
#define SUBJECT_BASE "/subject/base"       /* its image, as a box would see it */
#define SUBJECT_CHANGED "/subject/changed" /* its own files over that */
#define SUBJECT_UPPERS "/subject/uppers"   /* each raw upper directory, named by its path */
#define SUBJECT_HOST "/subject/host"       /* the bare `host` image */
#define SUBJECT_SLASH ':'                  /* stands for each slash in such a name */
/* A microVM's layer, in the place of CHANGED and UPPERS. */
#define SUBJECT_LAYER "/subject/layer"
/* An export of a snapshot has all that a commit of it has, and its HOME_MEMORIES/ID. */
#define SUBJECT_MEMORY "/subject/memory"
/* For an import that may make a snapshot: writable, and empty at first. LAUNCHER_ADMIT takes these
 * two from it. A layer holds a microVM's VM_DISK, or else ARRIVAL_UPPER. */
#define ARRIVAL "/arrival"
#define ARRIVAL_MEMORY "memory"
#define ARRIVAL_LAYER "layer"
#define ARRIVAL_UPPER "root"

enum { IMAGE_LINK_FD = 3, IMAGE_USERNS_FD /* with IMAGE_IDS_ROOT: for the helper to enter */ };

/* The ids that a helper can give to files. Trees made with IMAGE_IDS_SINGLE have other names, and
 * their top belongs to the caller; otherwise it belongs to the box's root. */
enum image_ids {
    IMAGE_IDS_ROOT,
    IMAGE_IDS_SUBORDINATE,
    IMAGE_IDS_SINGLE, /* all files are the caller's */
};

enum image_job {
    /* {reference, plain_http, timeout_ms, credentials?, upstream?} -> {id, warnings}, where
     * credentials is {username?, password?, identity_token?, token?}. The only one with a network.
     * Fetches this machine's manifest and all its blobs. */
    IMAGE_PULL = 1,
    /* {id} -> IMAGE. Makes the tree. */
    IMAGE_UNPACK,
    /* {memory?: true}, with a descriptor to read a root tar or an OCI or Docker archive from ->
     * IMAGE, with `name` if the archive has one. If memory is wanted and there, it is in ARRIVAL,
     * the IMAGE is what lies beneath that, and its `memory` is the exported record, unchecked. */
    IMAGE_IMPORT,
    /* {id, name, format: "oci" | "docker" | "tar", whole?, memory?: {record, layers_beneath}}, with
     * a descriptor to write to -> {size}. With memory, `id` is a commit of the subject. */
    IMAGE_EXPORT,
    /* {parent: an id or null for `host`, config, created_by?} -> IMAGE. If the launcher was given a
     * box or a snapshot, how its files differ from the parent's becomes a new layer. */
    IMAGE_COMMIT,
    /* {keep: [id], partial?} -> {freed}. Removes all else; but without `partial`, not what a pull
     * left unfinished within the last day. It waits for the helpers that are running, and
     * would then remove what they made: the daemon lets no other job overlap with it. */
    IMAGE_COLLECT,
};
