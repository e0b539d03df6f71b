rules:
  - name: api
    limit: 10
    window: 1s
    match: { ip: 10.0.0.0/8 }
#> headgate.yaml:5: rules[0].match.ip is "10.0.0.0/8": a pattern is not an address range; use a glob such as "10.1.*"
