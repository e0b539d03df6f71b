rules:
  - name: api
     limit: 10
#> headgate.yaml:2: not valid YAML: line this key up with its neighbours, put a space after each colon, and quote a value that holds ": "
