/* cluster.h: the daemon and hutch-cluster, which makes boxes as pods of a Kubernetes cluster. The
 * two are always of one version.
 *
 * Starting. On LAUNCHER_CLUSTER the launcher runs `hutch-cluster UID` in HOME_CLUSTER, which is its
 * own to write and outlives it. It drops to that id before it reads anything, and leaves when
 * CLUSTER_LINK_FD closes. Its pods live on, and the daemon starts another, which adopts them. Its
 * environment has KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, if the launcher's had them.
 *
 * The link carries msg.h messages in SOCK_SEQPACKET packets. The first is CLUSTER_SETTINGS, with no
 * descriptor and no answer. Other settings take another hutch-cluster. Every later one is an
 * operation of launcher.h with its own link, and is answered as a launcher and a keeper would:
 *
 * - START, with CF_POD beside the launch_spec. That has no tree, grants, root, revive, persistent
 *   or with_memory, and never ORIGIN_OWN. Its walls mean nothing: see the POD's isolation.
 *   For ORIGIN_ROLLBACK a new pod takes the place of the box's old one, once it is ready.
 * - PROBE, with CF_POD: whether the cluster answers and would admit that pod. Answer: VERSION.
 * - ADOPT, DESTROY, LIST, PAUSE (never TO_DISK), SNAPSHOT (never WITH_MEMORY), FORGET, SNAPSHOTS.
 *
 * While the cluster or a pod cannot be reached, ADOPT waits: an error means that the box is dead.
 * One that names no box gets an error at once, and changes nothing.
 * A failure to use the settings is the answer to each START and PROBE, and no reason to leave.
 *
 * KEEPER_READY has PAUSED, HAS_REDIRECT, the usage and the two channels as ever, and CF_ENFORCED
 * [CF_WORKDIR], and LF_ENV for each of the image's own variables.
 *
 * A POD is JSON, with all of a pod that comes from the manifest or the box. A warm pod suits a box
 * if their PODs are equal.
 *
 *   image, runtime_image   references: the box's, and ours for the init container
 *   pull_policy            "Always", "IfNotPresent" or "Never", for both
 *   pull_secrets           [NAME]
 *   isolation              "container", "gvisor" or "microvm"
 *   runtime_class          a name, or absent
 *   node_selector, tolerations   as a PodSpec has them; perhaps empty
 *   labels                 {KEY: VALUE}, for the pod's metadata; perhaps empty
 *   millicpus, memory, disk      limits, the last two in bytes
 *   requests               {millicpus, memory}: what the scheduler sets aside, within the limits
 *   disk_in_memory         true or false
 *
 * The SETTINGS are JSON too.
 *
 *   namespace
 *   kubeconfig       a path, or absent for the pod's own service account. If hutch-cluster may not
 *                    open that path, it reads CLUSTER_KUBECONFIG_FD, which the launcher opened.
 *   context          in the kubeconfig, or absent for its current one
 *   canary           {port, address?}. A port of 0 is any that is free.
 *   start_deadline   milliseconds from START to READY or the cluster's reason
 *   pools            [{profile, count, pod: POD}] */
#pragma once

enum {
    CLUSTER_LINK_FD = 3,
    CLUSTER_KUBECONFIG_FD = 4, /* /dev/null if there is none */
};

/* A pod's activeDeadlineSeconds, which cannot be raised: how long it lives if hutch-pod fails to
 * end it. */
enum { CLUSTER_LONGEST_LIFE_DAYS = 30 };

/* These continue the numbers of launcher.h. */
enum { CLUSTER_SETTINGS = 64 /* CF_SETTINGS */ };

enum cluster_field {
    CF_SETTINGS = 128,
    CF_POD,
    /* A JSON object whose members join the box's `enforced`, and win: namespace, pod, node,
     * runtime_class (or null), network_policy ("canary unreachable"), own_node ("unreachable" or
     * "reachable"), and any of the usual members that the pod knows better. */
    CF_ENFORCED,
    CF_WORKDIR = 132, /* the image's */
};
