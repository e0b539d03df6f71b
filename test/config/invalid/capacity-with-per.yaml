rules:
  - name: api
    limit: 10
    window: 1s
    per: [user]
    adaptive: true
#> headgate.yaml:5: rules[0].per: the capacity strategy sets one limit for the whole service; remove "per", share the limit with "fair", or use the steps strategy
