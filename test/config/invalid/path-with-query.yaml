rules:
  - name: api
    limit: 10
    window: 1s
    match: { path: "/search?q=*" }
#> headgate.yaml:5: rules[0].match.path is "/search?q=*": paths are matched without their query; remove it from "?" on
