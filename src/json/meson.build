jansson_dep = dependency('jansson')
json_lib = static_library('json', files('json.c', 'list.c'), dependencies: [wire_dep, jansson_dep])
json_dep = declare_dependency(link_with: json_lib, dependencies: [wire_dep, jansson_dep])
