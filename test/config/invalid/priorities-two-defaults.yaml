rules:
  - name: api
    limit: 10
    window: 1s
    priorities:
      - name: high
      - name: low
#> headgate.yaml:7: rules[0].priorities[1]: only one class can take the remaining requests; give this one a "match"
