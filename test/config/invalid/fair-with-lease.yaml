rules:
  - name: api
    limit: 10
    window: 1s
    fair: tenant
    lease: 50ms
#> headgate.yaml:6: rules[0].lease: cannot be used with "fair"; remove one
