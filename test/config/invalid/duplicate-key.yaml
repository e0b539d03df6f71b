rules:
  - name: api
    limit: 10
    window: 1s
    limit: 20
#> headgate.yaml:5: limit: is set twice; keep one, or start a new list item with "- "
