rules:
  - name: api
    limit: 10
    window: 1s
    adaptive:
      targets: {}
#> headgate.yaml:6: rules[0].adaptive.targets: is empty; name a signal, as in { cpu: 0.8 }
