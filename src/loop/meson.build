loop_deps = [json_dep, dependency('libevent_core')]
loop_lib = static_library('loop', files('courier.c', 'loop.c'), dependencies: loop_deps)
loop_dep = declare_dependency(link_with: loop_lib, dependencies: loop_deps)
