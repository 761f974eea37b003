pod_sources = files(
  'box.c', 'disk.c', 'files.c', 'listener.c', 'main.c', 'meter.c', 'no_lookups.c', 'places.c',
  'prepare.c', 'probes.c', 'processes.c', 'runtime.c', 'serve.c')
# What it shares with a steward, a keeper and the daemon.
pod_sources += files('../guest/brand.c', '../guest/steward/gvisor_processes.c',
  '../launcher/filter_network.c', '../launcher/syscall_filter.c', '../loop/loop.c')
pod_sources += gvisor_preload_inc
pod_deps = [tree_dep, walls_dep, declare_dependency(link_with: duct_lib)]
# Only the image for Kubernetes needs this program, and not every distribution has static libraries.
foreach name : ['ssl', 'crypto', 'event_core', 'seccomp']
  pod_deps += cc.find_library(name, static: not sanitized, required: false, disabler: true)
endforeach
pod_link_args = ['-static-pie']
foreach name : ['dlopen', 'getaddrinfo', 'gethostbyname', 'getprotobynumber', 'getservbyname']
  pod_link_args += '-Wl,--wrap=@0@,--defsym=__wrap_@0@=no_lookups'.format(name)
endforeach
