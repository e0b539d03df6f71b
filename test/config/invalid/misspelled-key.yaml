rules:
  - name: api
    limit: 10
    window: 1s
    algoritm: sliding-log
#> headgate.yaml:5: rules[0].algoritm: unknown key; did you mean "algorithm"?
