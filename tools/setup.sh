# shellcheck shell=bash
# What tools/run, tools/test and .ci/run share. Source it; it only defines things.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${BERTH_BUILD:-$root/build}
options=()  # for meson setup

# Some tests mostly wait, so one more runs than there are cores.
export MESON_TESTTHREADS=${MESON_TESTTHREADS:-$(($(nproc) + 1))}
# Meson uses ccache if it is installed. Without this, ccache passes over a precompiled header and
# every source that uses one.
export CCACHE_SLOPPINESS=${CCACHE_SLOPPINESS:-pch_defines,time_macros}

# All that the build and the tests need. Debian 12 and 13 and Ubuntu 24.04 share these names.
packages=(
  dpkg-dev  # without it, meson installs into lib64, where CMake and ldconfig do not look
  cmake g++ meson ninja-build pkgconf python3
  doctest-dev libbenchmark-dev librapidcheck-dev valgrind
  libboost-dev libhwy-dev libjemalloc-dev libtbb-dev libxxhash-dev
  libcli11-dev libcsv-dev libexpat1-dev libfmt-dev libsimdjson-dev
  libre2-dev libyaml-dev nlohmann-json3-dev
  libcurl4-openssl-dev libmicrohttpd-dev libssl-dev openssl
  pybind11-dev python3-dev python3-mesonpy python3-numpy python3-pip
)

install_missing() {
  local package missing=() as_root=()
  # On other systems, meson names what is missing.
  command -v dpkg-query >/dev/null || return 0
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -q
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qy --no-install-recommends "${missing[@]}"
}

# Builds these ninja targets. It leaves standard input and output alone, and one runs at a time, so
# that `tools/run A | tools/run B` works.
set_up() (
  exec </dev/null >&2 9<"$root/meson.build"
  flock 9
  install_missing "${packages[@]}"
  [[ -f $build/build.ninja ]] || meson setup "${options[@]}" "$build" "$root"
  cd "$build" || exit
  ninja "$@"
)
