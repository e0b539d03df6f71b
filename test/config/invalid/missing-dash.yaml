rules:
  - name: api
    limit: 10
    window: 1s
    name: second
#> headgate.yaml:5: name: is set twice; keep one, or start a new list item with "- "
