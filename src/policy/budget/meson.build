policy_sources += files('budget.c')
