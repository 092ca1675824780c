# Installs pinned tools outside the checkout, once, and puts them on PATH. To be sourced.

tools=${ENSURE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ensure-tools}

# go_tool PACKAGE@VERSION
go_tool() {
  local dir=$tools/${1##*/}
  if [ ! -e "$dir/.installed" ]; then
    GOBIN=$dir go install "$1"
    touch "$dir/.installed"
  fi
  PATH=$dir:$PATH
}

# conda_tool PACKAGE=VERSION..., into one environment
conda_tool() {
  local names=$*
  local dir=$tools/${names//[= ]/-}
  if [ ! -e "$dir/.installed" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "micromamba is needed to install $1 from conda-forge" >&2
      return 1
    fi
    rm -rf "$dir"
    micromamba create --quiet --yes --prefix "$dir" --channel conda-forge "$@"
    touch "$dir/.installed"
  fi
  PATH=$dir/bin:$PATH
}

# debian_packages NAME... installs those that are missing.
debian_packages() {
  PATH=$PATH:/usr/sbin
  local name missing=()
  for name; do
    [ "$(dpkg-query --show --showformat '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] || missing+=("$name")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if [ "$(id -u)" != 0 ]; then
    echo "Debian's ${missing[*]} must be installed, which needs root." >&2
    return 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
}

# docker_daemons installs Debian's Docker 20.10, and puts Docker 29 before it on PATH. The tests run their own daemons.
docker_daemons() {
  debian_packages docker.io docker-registry iproute2 iptables curl
  conda_tool runc=1.4.1 # Debian's is too old for Docker 29
  conda_tool docker-cli=29.5.2
  CGO_ENABLED=0 go_tool github.com/moby/moby/v2/cmd/dockerd@v2.0.0-beta.18
  CGO_ENABLED=0 go_tool github.com/moby/moby/v2/cmd/docker-proxy@v2.0.0-beta.18
}

. scripts/tools-kubernetes.sh
