guest_sources += files('calls.c', 'limits.c', 'network.c', 'probe.c', 'sight.c')
