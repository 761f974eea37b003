policy_deps = [json_dep, dependency('yaml-0.1')]
policy_lib = static_library('policy', dependencies: policy_deps, sources: files(
  'denial.c', 'list.c', 'path.c', 'placeholder.c', 'remedy.c', 'rule_text.c'))
policy_dep = declare_dependency(link_with: policy_lib, dependencies: policy_deps)
