rules:
  - name: api
    limit: 10
    window: 1s
    match:
      user:
#> headgate.yaml:6: rules[0].match.user: has no value; give a value to match, or "*" for any
