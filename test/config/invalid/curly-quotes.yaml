rules:
  - name: api
    limit: 10
    window: 1s
    match: { user: “*” }
#> headgate.yaml:5: rules[0].match.user is "“*”": is in curly quotes; use straight ones (")
