# shellcheck shell=bash disable=SC2034,SC2154
# What ./dev and tools/lint need from the machine. They set `root` to the checkout, then source this.
# All of it prints to standard error, so that a command's own output can be piped.

build_packages=(g++ cmake ninja-build libeigen3-dev libfmt-dev libhwy-dev libxbyak-dev nlohmann-json3-dev zlib1g-dev libcli11-dev
  pkgconf libzip-dev libxxhash-dev libdlpack-dev)
test_packages=(git dpkg-dev file libgtest-dev libgmock-dev librapidcheck-dev libboost-dev locales graphviz python3)
bench_packages=(libbenchmark-dev)

cores=$(nproc)
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}
export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$cores}

die() {
  echo "$*" >&2
  exit 1
}

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so going on as if these Debian packages' contents were installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "Packages are missing. Run as root: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing with ${as_root[*]/%/ }apt-get: ${missing[*]}" >&2
  # One unreachable source fails the update, though the packages may well come from another.
  "${as_root[@]}" apt-get -qq update >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "${missing[@]}" >&2
}

# install_venv FOLDER REQUIREMENTS_FILE
install_venv() {
  install_packages python3 python3-venv
  [[ -x $1/bin/pip ]] || python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2" >&2
}

# configure PRESET [CMAKE_ARGUMENT...]
configure() {
  cmake -S "$root" --log-level=WARNING --preset "$@" >/dev/null
}

# As `configure`, and with bench/matmul, which needs MKL and oneDNN.
configure_with_mkl() {
  local mkl onednn
  mkl=$("$root/tools/peer_prefix" mkl)
  onednn=$("$root/tools/peer_prefix" onednn)
  configure "$@" -DWENGERT_MKL_PREFIX="$mkl" -DWENGERT_ONEDNN_PREFIX="$onednn"
}

# As `configure`, and with bench/scalar, which needs Adept, ADOL-C, CppAD and Ceres.
configure_with_scalar_peers() {
  local adept cppad
  install_packages libadolc-dev libceres-dev
  adept=$("$root/tools/peer_prefix" adept)
  cppad=$("$root/tools/peer_prefix" cppad)
  configure "$@" -DWENGERT_ADEPT_PREFIX="$adept" -DWENGERT_CPPAD_PREFIX="$cppad"
}
