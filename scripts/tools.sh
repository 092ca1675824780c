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

# docker_daemon installs Debian's Docker if there is no dockerd. The tests run their own daemons.
docker_daemon() {
  PATH=$PATH:/usr/sbin
  if [ "$(id -u)" != 0 ]; then
    echo "Real Docker daemons cannot start without root. Run this as root, or name packages other than ./swarm." >&2
    return 1
  fi
  if ! command -v dockerd >/dev/null || ! command -v ip >/dev/null || ! command -v curl >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends docker.io iproute2 curl >/dev/null
  fi
}

kubernetes() {
  conda_tool kubernetes-server=1.34.3
  conda_tool etcd=3.4.16
}
