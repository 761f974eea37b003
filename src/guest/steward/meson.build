guest_sources += files('start.c', 'steward.c')
guest_sources += files('microvm.c', 'microvm_boot.c', 'microvm_cgroup.c', 'microvm_disks.c',
  'microvm_tree.c', 'microvm_warm.c')
