rules:
  - name: api
    limit: 10
    window: 1s
    match:
      method: GET, POST
#> headgate.yaml:6: rules[0].match.method is "GET, POST": use one method, or a list such as [GET, POST]
