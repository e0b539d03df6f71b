rules:
  - name: api
    limit: 10
    window: 1s
    algorithm: fixed-window
    burst: 5
#> headgate.yaml:6: rules[0].burst: needs a token bucket; remove it, or set algorithm: token-bucket
