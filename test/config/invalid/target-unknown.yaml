rules:
  - name: api
    limit: 10
    window: 1s
    adaptive:
      targets: { cup: 0.8 }
#> headgate.yaml:6: rules[0].adaptive.targets.cup: not a built-in signal nor one under "signals"; did you mean "cpu"?
