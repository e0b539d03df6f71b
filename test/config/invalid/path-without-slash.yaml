rules:
  - name: api
    limit: 10
    window: 1s
    match: { path: orders/** }
#> headgate.yaml:5: rules[0].match.path is "orders/**": start a path with "/", as in /orders/**
