rules:
  - name: api
    limit: 10
    window: 1s
    algorithm: token-buckt
#> headgate.yaml:5: rules[0].algorithm is "token-buckt": not known; did you mean "token-bucket"?
