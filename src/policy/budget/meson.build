policy_sources += files('bound.c', 'budget.c', 'caps.c', 'prices.c', 'shipped_prices.c',
  'survey.c')
