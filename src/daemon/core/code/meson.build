daemon_sources += files('cell.c', 'context.c', 'kernel.c', 'reading.c',
  '../../api/native/code.c')
foreach kernel : ['kernel.py', 'kernel.js', 'kernel.sh']
  daemon_sources += custom_target(input: meson.project_source_root() / 'src/kernels' / kernel,
    output: kernel + '.inc', capture: true, command: [embed, '@INPUT@'])
endforeach
