rules:
  api:
    limit: 10
#> headgate.yaml:1: rules: has keys under it; give a list, starting each item with "- "
