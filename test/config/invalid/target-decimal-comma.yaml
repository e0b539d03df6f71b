rules:
  - name: api
    limit: 10
    window: 1s
    adaptive:
      targets:
        cpu: 0,8
#> headgate.yaml:7: rules[0].adaptive.targets.cpu is "0,8": the comma could mark thousands or a fraction; write 1500 or 1.5
