policy_deps = [json_dep, dependency('yaml-0.1')]
policy_sources = files(
  'box_settings.c', 'ceiling.c', 'change.c', 'check.c', 'compile.c', 'decide.c', 'denial.c',
  'document.c', 'drive.c', 'fork.c', 'grant.c', 'hosts.c', 'key.c', 'least_rules.c',
  'load.c', 'mirror.c', 'narrow.c', 'no_gain.c',
  'path.c', 'pin.c', 'placeholder.c', 'preset.c', 'profile.c', 'remedy.c',
  'revision.c', 'rule.c', 'rule_text.c', 'secret.c', 'shape.c', 'shape_schema.c', 'yaml_advice.c',
  'yaml_tree.c', 'part.c')
foreach part : ['approvals', 'budget', 'capacity', 'kubernetes', 'memory', 'telemetry', 'timeline', 'tools']
  subdir(part)
endforeach
policy_lib = static_library('policy', policy_sources, dependencies: policy_deps)
policy_dep = declare_dependency(link_with: policy_lib, dependencies: policy_deps)
