rules:
  - name: api
    limit: ${SECRET}
    window: 1s
#> headgate.yaml:3: rules[0].limit is "${SECRET}": use a whole number from 0 to 1,000,000,000,000
