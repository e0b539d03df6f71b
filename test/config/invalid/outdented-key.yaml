rules:
  - name: api
   limit: 10
#> headgate.yaml:3: not valid YAML: line this up with its neighbours, and look for a missing quote, bracket, comma or colon
