# shellcheck shell=bash
# System packages, by their names on Debian and Ubuntu.

required_packages=(
  g++ cmake ninja-build pkg-config
  qt6-base-dev qt6-charts-dev qt6-svg-dev libgl-dev
  libdnnl-dev ocl-icd-opencl-dev libeigen3-dev libhwy-dev
  libgraphviz-dev nlohmann-json3-dev libtomlplusplus-dev libzip-dev libcli11-dev libfmt-dev
  libprotobuf-dev libpcre2-dev libutf8proc-dev libpng-dev libjpeg-dev libwebp-dev libsndfile1-dev libsoxr-dev
  libgtest-dev libgmock-dev
  # Loaded at run time: Qt's platform plugins, Graphviz's layout plugin and a font.
  qt6-qpa-plugins graphviz fonts-dejavu-core
)

# Installed where the release offers them. Other releases fold the first two into the packages above.
optional_packages=(libqt6opengl6-dev qt6-svg-plugins fonts-inter ccache mold)

uses_apt() { have apt-get && have dpkg-query; }

# Prints those of the given packages that are neither installed nor provided by one that is.
missing_packages() {
  local installed package
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | sed -n 's/^installed / /p' | tr ',\n' '  ')
  for package in "$@"; do
    [[ $installed == *" $package "* ]] || echo "$package"
  done
}

# Prints those of the given packages that apt can install.
offered_packages() {
  (($# > 0)) || return 0
  LC_ALL=C apt-cache policy "$@" 2>/dev/null |
    awk '/^[^ ]/ { name = $1; sub(/:$/, "", name) } $1 == "Candidate:" && $2 != "(none)" { print name }'
}

run_apt() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@")
  if ((EUID != 0)); then
    have sudo || return 1
    command=(sudo "${command[@]}")
  fi
  "${command[@]}" </dev/null >&2
}

# install_packages REQUIRED... [-- OPTIONAL...] fails if a required one is still missing afterwards.
install_packages() {
  local required=() missing=() optional=() offered=()
  while (($# > 0)) && [[ $1 != -- ]]; do
    required+=("$1")
    shift
  done
  uses_apt || return 1
  mapfile -t missing < <(missing_packages "${required[@]}")
  mapfile -t optional < <(missing_packages "${@:2}")
  mapfile -t offered < <(offered_packages "${optional[@]}")
  ((${#missing[@]} + ${#offered[@]} > 0)) || return 0

  say "installing ${missing[*]} ${offered[*]}"
  # One broken source fails the update, though the others may hold all that is needed.
  run_apt update || say "could not update all package lists"
  mapfile -t offered < <(offered_packages "${optional[@]}")
  run_apt install -y --no-install-recommends "${missing[@]}" "${offered[@]}" || ((${#missing[@]} == 0))
}

list_packages() {
  cat >&2 <<END
hookscope: the build needs a C++20 compiler with OpenMP, CMake 3.22, Ninja and pkg-config, and the development files
  of Qt 6 (Widgets, Charts, Svg), oneDNN, Eigen, Highway, Graphviz, nlohmann-json, toml++, libzip, CLI11, fmt,
  protobuf, PCRE2, utf8proc, libpng, libjpeg-turbo, libwebp, libsndfile, soxr and GoogleTest.
  On Debian 12 or 13 and Ubuntu 24.04 these are:
$(echo "${required_packages[*]}" | fold -s -w 110 | sed 's/^/    /')
  and, where they are offered: ${optional_packages[*]}
  Elsewhere, environment.yml brings them all from conda-forge: see docs/installing.md.
END
}
