trustedProxies: [10.0.0.0/8
namespace: a
#> headgate.yaml:2: not valid YAML: line this up with its neighbours, and close every [ and { above it
