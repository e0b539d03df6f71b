rules:
  - name: api
    limit: 10
    window: 1s
    shards: 17
#> headgate.yaml:5: rules[0].shards is "17": use a whole number from 1 to 16
