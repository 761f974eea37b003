launcher_sources = files(
  'baseline.c', 'cgroup.c', 'cgroup_home.c', 'chores.c', 'cluster.c', 'copy.c', 'destroy.c', 'disk.c',
  'disk_poll.c', 'enter.c', 'files.c', 'freezer.c', 'gate.c', 'grant_mount.c', 'grants.c',
  'host.c', 'host_command.c', 'ids.c', 'image.c', 'keeper.c', 'keeper_find.c', 'kernel_dirs.c',
  'layer.c', 'loop_device.c', 'main.c', 'meter.c', 'mint.c', 'minter.c', 'minters.c',
  'origin.c', 'overlay.c', 'pool.c', 'quota.c', 'record.c',
  'replica.c', 'replica_describe.c', 'rootfs.c', 'rootfs_views.c',
  'filter_network.c', 'nesting.c',
  'serve.c', 'snapshot.c', 'source.c', 'start.c', 'subordinate.c', 'syscall_filter.c', 'tool.c',
  'tracer.c')
launcher_sources += files(
  'jail.c', 'jail_gvisor.c', 'jail_vm.c', 'kvm.c', 'memory.c', 'memory_fit.c', 'sandbox.c',
  'sandbox_start.c', 'stillness.c', 'template.c', 'vmm.c', 'warden_line.c', 'writeback.c')
launcher_sources += files('vm_boot.c', 'vm_cache.c', 'vm_files.c', 'vm_host.c', 'vm_pack.c',
  'vm_pack_list.c', 'vm_pack_root.c')
launcher_deps = [walls_dep, dependency('libseccomp')]
