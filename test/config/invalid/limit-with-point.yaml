rules:
  - name: api
    limit: 1.000
    window: 1s
#> headgate.yaml:3: rules[0].limit is "1.000": the point could mark thousands or a fraction; write a whole number from 0 to 1,000,000,000,000, with digits only
