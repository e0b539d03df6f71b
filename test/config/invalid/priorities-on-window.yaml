rules:
  - name: api
    limit: 10
    window: 1s
    algorithm: sliding-log
    priorities: [{ name: all }]
#> headgate.yaml:6: rules[0].priorities: needs a token bucket; remove it, or set algorithm: token-bucket
