launcher_sources = files(
  'caps.c', 'cgroup.c', 'cgroup_home.c', 'copy.c', 'cull.c', 'destroy.c', 'disk_poll.c', 'enter.c',
  'gate.c', 'grant_mount.c', 'grants.c', 'host.c', 'host_command.c', 'ids.c', 'image.c', 'keeper.c',
  'keeper_find.c', 'kernel_dirs.c', 'layer.c', 'loop_device.c', 'machine.c', 'main.c', 'meter.c',
  'mint.c', 'minter.c', 'minters.c', 'mounts.c', 'netlink.c', 'network.c', 'pool.c', 'redirect.c',
  'rootfs.c', 'serve.c', 'start.c', 'syscall_filter.c', 'tool.c')
launcher_deps = [wire_dep, dependency('libseccomp')]
