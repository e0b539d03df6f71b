rules:
  - name: api
    limit: 10
    window: 1s
    per: [IP]
#> headgate.yaml:5: rules[0].per[0] is "IP": attribute names are case-sensitive, and Headgate supplies "ip"; write it in lower case
