rules:
  - name: api
    limit: 10
    window: 1s
    match:
      host: *.example.com
#> headgate.yaml:6: "*" starts an alias, and no anchor above has this name; put the value in quotes, as in "*"
