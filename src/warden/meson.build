warden_sources = files('line.c', 'main.c', 'requests.c', 'sandbox.c', 'tail.c')
warden_sources += files('qemu.c', 'qemu_arguments.c', 'qemu_monitor.c', 'qemu_ram.c')
warden_sources += files('gvisor.c', 'gvisor_bundle.c', 'gvisor_ids.c', 'gvisor_watch.c')
