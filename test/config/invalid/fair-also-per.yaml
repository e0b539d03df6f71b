rules:
  - name: api
    limit: 10
    window: 1s
    per: [tenant]
    fair: tenant
#> headgate.yaml:6: rules[0].fair is "tenant": is also under "per", so each value already has its own counter; remove one
