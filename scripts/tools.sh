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

# conda_tool PACKAGE=VERSION
conda_tool() {
  local dir=$tools/${1/=/-}
  if [ ! -e "$dir/.installed" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "micromamba is needed to install $1 from conda-forge" >&2
      return 1
    fi
    rm -rf "$dir"
    micromamba create --quiet --yes --prefix "$dir" --channel conda-forge "$1"
    touch "$dir/.installed"
  fi
  PATH=$dir/bin:$PATH
}
