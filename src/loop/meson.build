loop_deps = [json_dep, dependency('libevent_core'), dependency('threads')]
loop_lib = static_library('loop', files('courier.c', 'flush.c', 'loop.c'), dependencies: loop_deps)
loop_dep = declare_dependency(link_with: loop_lib, dependencies: loop_deps)
