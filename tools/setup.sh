# shellcheck shell=bash disable=SC2034,SC2154
# What ./dev and tools/lint need from the machine. They set `root` to the checkout, then source this.
# All of it prints to standard error, so that a command's own output can be piped.

build_packages=(g++ cmake ninja-build libeigen3-dev libfmt-dev libhwy-dev libxbyak-dev nlohmann-json3-dev zlib1g-dev libcli11-dev
  pkgconf libzip-dev libxxhash-dev libdlpack-dev)
mpi_packages=(libopenmpi-dev openmpi-bin)
test_packages=("${mpi_packages[@]}" git dpkg-dev file libgtest-dev libgmock-dev librapidcheck-dev libboost-dev locales graphviz python3)
bench_packages=(libbenchmark-dev)
aarch64_packages=(g++-aarch64-linux-gnu qemu-user {libfmt,libhwy,zlib1g,libzip,libxxhash,libgtest,libgmock,librapidcheck}-dev:arm64)

cores=$(nproc)
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}
export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$cores}

die() {
  echo "$*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi >&2
}

update_package_lists() {
  # One unreachable source fails the update, though the packages may well come from another.
  as_root apt-get -qq update || true
}

# Installs those of the given Debian packages that are missing. A name may end in :arm64.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so going on as if these Debian packages' contents were installed: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || command -v sudo >/dev/null || die "Packages are missing. Run as root: apt-get install ${missing[*]}"
  echo "Installing with apt-get: ${missing[*]}" >&2
  [[ ${missing[*]} != *:arm64* ]] || as_root dpkg --add-architecture arm64
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends "${missing[@]}"
}

# Installs Clang 22, or else the newest that the distribution has, and sets `clang` to its command.
install_clang() {
  local version=22
  if ! command -v "clang++-$version" >/dev/null && command -v apt-get >/dev/null; then
    update_package_lists
    apt-cache show "clang-$version" &>/dev/null ||
      version=$(apt-cache pkgnames clang- | sed -n 's/^clang-\([0-9]*\)$/\1/p' | sort -n | tail -n 1)
  fi
  install_packages "clang-$version" "libclang-rt-$version-dev" "llvm-$version" # The last names the lines in a report.
  clang=clang++-$version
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

# configure_tests PRESET [CMAKE_ARGUMENT...]: as `configure`, after installing what the preset's tests need.
configure_tests() {
  local options=()
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  case $1 in
    strict) install_packages "${bench_packages[@]}" ;;
    threads)
      install_clang
      options=(-DCMAKE_CXX_COMPILER="$clang")
      ;;
    aarch64) install_packages "${aarch64_packages[@]}" ;;
  esac
  configure "$@" "${options[@]}"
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
