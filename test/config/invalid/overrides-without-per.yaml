rules:
  - name: api
    limit: 10
    window: 1s
    overrides: { alice: 100 }
#> headgate.yaml:5: rules[0].overrides: needs "per" to say which attribute these are values of
