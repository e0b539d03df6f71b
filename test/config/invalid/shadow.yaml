rules:
  - name: api
    limit: 10
    window: 1s
    shadow: maybe
#> headgate.yaml:5: rules[0].shadow is "maybe": give true or false
