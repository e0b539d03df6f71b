rules:
  - name: api
    limit: 10
    window: 1s
    per: user, ip
#> headgate.yaml:5: rules[0].per is "user, ip": use an attribute name of up to 64 letters, digits, "_", "." and "-"; write several as [user, ip]
