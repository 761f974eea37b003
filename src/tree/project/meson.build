tree_project_sources = files()
