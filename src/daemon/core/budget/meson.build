daemon_sources += files('budget.c')
daemon_sources += files('../../api/native/budgets.c')
