cgroup: shop.service
#> headgate.yaml:1: cgroup is "shop.service": use a path as in /proc/PID/cgroup, such as /system.slice/shop.service
