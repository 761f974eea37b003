guest_sources += files('start.c', 'steward.c')
guest_sources += files('microvm.c', 'microvm_boot.c', 'microvm_cgroup.c', 'microvm_disks.c',
  'microvm_tree.c', 'microvm_warm.c')
guest_sources += files('gvisor.c', 'gvisor_mend.c', 'gvisor_processes.c', 'gvisor_saveable.c')

gvisor_preload = custom_target(input: 'gvisor_preload.c', output: 'gvisor_preload.so',
  command: [cc.cmd_array(), '-O2', '-s', '-shared', '-fPIC', '-nostdlib', '-fno-stack-protector',
    '-Wl,-z,noseparate-code,-z,noexecstack', '-o', '@OUTPUT@', '@INPUT@'])
gvisor_preload_inc = custom_target(input: gvisor_preload, output: 'gvisor_preload.inc',
  capture: true, command: [embed, '@INPUT@'])
guest_sources += gvisor_preload_inc
