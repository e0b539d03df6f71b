rules:
  - name: api
    limit: 10
    window: 5ms
#> headgate.yaml:4: rules[0].window is "5ms": use a duration from 10ms to 366d
