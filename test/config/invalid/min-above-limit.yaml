rules:
  - name: api
    limit: 10
    window: 1s
    adaptive: { min: 20 }
#> headgate.yaml:5: rules[0].adaptive.min is "20": is above the rule's limit of 10; keep min <= limit <= max
