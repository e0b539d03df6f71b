rules:
  - name: api
    limit: 100/min
    window: 1s
#> headgate.yaml:3: rules[0].limit is "100/min": give the number alone, and the time under "window", as in limit: 100 and window: 1m
