rules:
  - name: api
    limit: 10
    window: 1s
    adaptive:
      strategy: steps
      targets: { cpu: 0.8 }
#> headgate.yaml:7: rules[0].adaptive.targets: belongs to the capacity strategy, not steps; remove it
