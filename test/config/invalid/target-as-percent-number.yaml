rules:
  - name: api
    limit: 10
    window: 1s
    adaptive:
      targets: { cpu: 80 }
#> headgate.yaml:6: rules[0].adaptive.targets.cpu is "80": use a share from 0 to 1, such as 0.8 or 80%
