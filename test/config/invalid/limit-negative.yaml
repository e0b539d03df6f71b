rules:
  - name: api
    limit: -1
    window: 1s
#> headgate.yaml:3: rules[0].limit is "-1": use a whole number from 0 to 1,000,000,000,000
