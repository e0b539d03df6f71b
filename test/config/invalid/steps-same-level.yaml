rules:
  - name: api
    limit: 10
    window: 1s
    adaptive:
      steps:
        - { above: 0.8, factor: 0.7 }
        - { above: 80%, factor: 0.5 }
#> headgate.yaml:8: rules[0].adaptive.steps[1].above is "80%": another step has the same level; keep one
