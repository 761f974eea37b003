# What the cluster's scripts share. STATE is the directory of one cluster.
# shellcheck shell=bash disable=SC2034

HERE=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
CACHE=${CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hutch-test}
# Later releases drop cgroup v1 and containerd 1.x.
KUBERNETES=1.34.3
TOOLS=$CACHE/kubernetes-$KUBERNETES
PATH=$TOOLS/bin:$CACHE/servers/containerd/usr/bin:$CACHE/servers/nftables/usr/sbin:$PATH:/usr/sbin:/sbin
export CACHE PATH

NODES=(1 2)
GATEWAY=10.200.0.1 # the API server's address, and that of whatever runs outside the cluster

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# await COMMAND... repeats it until it succeeds. Only a hang reaches the deadline.
await() {
    local end=$((SECONDS + 300))
    until "$@" &>/dev/null; do
        ((SECONDS < end)) || fail "Gave up waiting for: $*. See $STATE/log."
        sleep 0.25
    done
}

# Prints "MOUNT OUR-DIRECTORY TYPE OPTIONS" for each cgroup hierarchy.
hierarchies() {
    local mount type options path
    findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | while read -r mount type options; do
        options=${options#rw}
        options=${options#,}
        [[ $type != cgroup2 ]] || options=
        path=$(awk -F: -v o="$options" '$2 == o || ($2 != "" && index("," o ",", "," $2 ",")) { print $3 }' \
            /proc/self/cgroup)
        [[ -n $path ]] || fail "Cannot find this process's cgroup in $mount."
        echo "$mount $mount${path%/} $type $options"
    done
}

# Moves this shell into a new child of its cgroup, in every hierarchy.
descend() {
    local all parent type
    all=$(hierarchies)
    while read -r _ parent type _; do
        mkdir "$parent/$1"
        if [[ $type == cgroup && -e $parent/cpuset.cpus ]]; then
            cat "$parent/cpuset.cpus" >"$parent/$1/cpuset.cpus"
            cat "$parent/cpuset.mems" >"$parent/$1/cpuset.mems"
        fi
        echo $$ >"$parent/$1/cgroup.procs"
    done <<<"$all"
}
