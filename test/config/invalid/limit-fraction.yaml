rules:
  - name: api
    limit: 2.5
    window: 1s
#> headgate.yaml:3: rules[0].limit is "2.5": use a whole number from 0 to 1,000,000,000,000
