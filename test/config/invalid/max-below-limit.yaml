rules:
  - name: api
    limit: 10
    window: 1s
    adaptive: { max: 5 }
#> headgate.yaml:5: rules[0].adaptive.max is "5": is below the rule's limit of 10; keep min <= limit <= max
