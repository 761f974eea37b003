# What the daemon serves under /dashboard/.
web_dir = meson.current_source_dir()
web_files = files('index.html')
