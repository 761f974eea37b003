daemon_sources += files('action.c', 'answer.c', 'request.c',
  '../../api/native/browser.c', '../../api/native/browser_cdp.c', '../../api/mcp/tool_browser.c')
foreach module : ['browser.py', 'browser_actions.py', 'browser_session.py']
  daemon_sources += custom_target(input: meson.project_source_root() / 'src/residents' / module,
    output: module + '.inc', capture: true, command: [embed, '@INPUT@'])
endforeach
