rules:
  - name: api
    limit: 10
    window: 1s
    match: [user]
#> headgate.yaml:5: rules[0].match: is a list; give keys and values, with a space after each colon, as in { key: value }
