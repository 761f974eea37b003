# What the daemon serves under /dashboard/.
web_dir = meson.current_source_dir()
web_files = files(
  'icon.svg', 'index.html', 'main.js',
  'box/access.js', 'box/changes.js', 'box/emulator.js', 'box/files.js', 'box/overview.js',
  'box/page.js', 'box/relay.js', 'box/screen.js', 'box/scripted-styles.js', 'box/terminal.js',
  'lib/api.js', 'lib/boxes.js', 'lib/bytes.js', 'lib/changes.js', 'lib/dom.js', 'lib/event-feed.js',
  'lib/event-text.js', 'lib/exact.js', 'lib/fork-tree.js', 'lib/format.js', 'lib/hunks.js',
  'lib/poll.js', 'lib/router.js', 'lib/session.js', 'lib/store.js', 'lib/text.js', 'lib/theme.js',
  'style/base.css', 'style/box.css', 'style/frame.css', 'style/lists.css', 'style/parts.css',
  'ui/action.js', 'ui/chart.js', 'ui/dialog.js', 'ui/grid.js', 'ui/icons.js', 'ui/parts.js',
  'ui/toasts.js',
  'vendor/diff-base.js', 'vendor/diff-yield.js', 'vendor/diff.js', 'vendor/preact-hooks.js',
  'vendor/preact.js', 'vendor/xterm-fit.js', 'vendor/xterm.css', 'vendor/xterm.js',
  'views/approvals.js', 'views/boxes.js', 'views/cost.js', 'views/denials.js', 'views/frame.js',
  'views/sections.js', 'views/shortcuts.js', 'views/sign-in.js', 'views/stop-dialog.js',
  'views/stops.js', 'views/timeline.js')
