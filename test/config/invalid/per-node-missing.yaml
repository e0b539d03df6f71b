rules:
  - name: api
    limit: 10
    window: 1s
    adaptive: { strategy: per-node }
#> headgate.yaml:5: rules[0].adaptive.perNode: missing; add what one node can take in a window
