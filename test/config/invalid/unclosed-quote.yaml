token: "hunter2
namespace: a
#> headgate.yaml:1: not valid YAML: line this up with its neighbours, and look for a missing quote, bracket, comma or colon
