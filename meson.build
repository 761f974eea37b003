project('hutch', 'c', version: '0.1.0', license: 'Apache-2.0', meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'])

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'

add_project_arguments('-D_GNU_SOURCE', '-DHUTCH_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wformat=2', '-Wvla', '-Wstrict-prototypes',
    '-Wmissing-prototypes', '-Wimplicit-fallthrough', '-Wno-format-truncation',
    '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection',
    '-ftrivial-auto-var-init=zero', '-ffunction-sections', '-fdata-sections'),
  language: 'c')
if sanitized
  add_project_arguments('-fno-sanitize-recover=all', language: 'c')
elif get_option('optimization') != '0'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections', language: 'c')

src = include_directories('src')
embed = find_program('scripts/embed')
helper_dir = get_option('libexecdir') / 'hutch'

subdir('web')
foreach folder : ['base', 'wire', 'tree', 'walls', 'json', 'loop', 'policy', 'cli', 'daemon', 'gate',
    'image', 'launcher', 'warden', 'guest', 'duct', 'pod', 'cluster']
  subdir('src' / folder)
endforeach

cli_sources += custom_target(input: 'packaging/apparmor.in', output: 'apparmor.inc', capture: true,
  command: [embed, '@INPUT@'])

# The programs are declared here so that they land side by side in the build directory.
cli = executable('hutch', cli_sources, install: true,
  dependencies: [policy_dep, tree_dep, dependency('openssl').partial_dependency(compile_args: true)],
  c_args: '-DHUTCH_HELPER_DIR="../@0@"'.format(helper_dir))
executable('hutchd', daemon_sources, dependencies: daemon_deps,
  install: true, install_dir: helper_dir)
executable('hutch-gate', 'src/gate/main.c', dependencies: gate_dep,
  install: true, install_dir: helper_dir)
executable('hutch-image', 'src/image/main.c', link_whole: image_lib, dependencies: image_dep,
  install: true, install_dir: helper_dir)
executable('hutch-launcher', launcher_sources, image_job_sources, dependencies: launcher_deps,
  install: true, install_dir: helper_dir)
executable('hutch-warden', warden_sources, dependencies: [json_dep, walls_dep],
  install: true, install_dir: helper_dir)
# AddressSanitizer cannot be linked statically; that guest borrows the host image's libraries.
executable('hutch-guest', guest_sources, dependencies: [tree_dep, walls_dep],
  pie: sanitized, c_args: '-fPIE', link_args: sanitized ? [] : ['-static-pie'],
  install: true, install_dir: helper_dir)
executable('hutch-pod', pod_sources, dependencies: pod_deps, include_directories: 'src/guest/steward',
  pie: sanitized, c_args: '-fPIE', link_args: sanitized ? [] : pod_link_args,
  install: true, install_dir: helper_dir)
executable('hutch-cluster', cluster_sources, line_sources, dependencies: [cluster_deps, line_deps],
  install: true, install_dir: helper_dir)

meson.add_install_script('packaging/install-data', cli.full_path())

subdir('tests/unit')
