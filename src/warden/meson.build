warden_sources = files('line.c', 'main.c', 'requests.c', 'sandbox.c', 'tail.c')
warden_sources += files('qemu.c', 'qemu_arguments.c', 'qemu_monitor.c', 'qemu_ram.c')
