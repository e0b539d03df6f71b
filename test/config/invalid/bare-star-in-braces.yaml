rules:
  - name: api
    limit: 10
    window: 1s
    match: { user: * }
#> headgate.yaml:5: not valid YAML: "*" has a meaning at the start of a value; put the value in quotes, as in "*"
