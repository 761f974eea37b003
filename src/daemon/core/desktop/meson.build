daemon_sources += files('action.c', 'action_openai.c', 'answer.c', 'desktop.c',
  '../../api/native/desktop.c')
foreach module : ['desktop.py', 'desktop_input.py', 'desktop_screen.py', 'desktop_windows.py']
  daemon_sources += custom_target(input: meson.project_source_root() / 'src/residents' / module,
    output: module + '.inc', capture: true, command: [embed, '@INPUT@'])
endforeach
