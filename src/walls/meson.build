walls_lib = static_library('walls', dependencies: wire_dep, sources: files(
  'caps.c', 'cull.c', 'machine.c', 'mounts.c', 'netlink.c', 'network.c', 'own_places.c',
  'grant_place.c', 'kernel_dirs.c', 'redirect.c', 'rights.c', 'usage.c'))
walls_dep = declare_dependency(link_with: walls_lib, dependencies: wire_dep)
