#!/bin/sh
# Installs Debian packages, as root, without starting their services now or at the next boot.
# Headgate and its tests start private copies of these servers.
set -eu

# Package scripts ask this file before they start a service. An administrator's own stays in charge.
policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ]; then
  trap 'rm -f "$policy"' EXIT
  trap 'exit 1' HUP INT TERM
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod 755 "$policy"
fi

enabled_units() {
  find /etc/systemd/system -path '*.wants/*' -printf '%f\n' 2>/dev/null | sort -u
}

before=$(enabled_units)
# One broken third-party source should not stop an install that does not need it.
apt-get update -qq || echo 'apt-get update failed; trying the package lists already here.' >&2
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"

if command -v systemctl >/dev/null; then
  for unit in $(enabled_units); do
    printf '%s\n' "$before" | grep -qxF "$unit" || systemctl disable --quiet "$unit" || true
  done
fi
