rules:
  - name: api
    limit: 10
    window: 1s
    adaptive:
      targets: { cpu: 0 }
#> headgate.yaml:6: rules[0].adaptive.targets.cpu is "0": no traffic could meet it; use a target above 0
