rules:
  - name: api
    limit: 10
    window: 1s
  - name: api
    limit: 5
    window: 1m
#> headgate.yaml:5: rules[1].name is "api": another rule has this name; choose a different one
