rules:
  - name: api
    limit: 10
    window: 1s
    adaptive: { strategy: steps }
#> headgate.yaml:5: rules[0].adaptive.steps: needs a step, as in [{ above: 0.8, factor: 0.7 }]
