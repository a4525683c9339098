# shellcheck shell=bash
# Installs what is missing, configures and builds.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

# Chooses among those in CMakePresets.json.
use_preset() {
  preset=$1
  build_dir=$root/build/$preset
  # llvm-22 holds the program that turns the addresses in a sanitizer's report into lines.
  [[ $preset == release ]] || required_packages+=(clang-22 libclang-rt-22-dev libomp-22-dev llvm-22)
}
use_preset release

# An active environment that was made from environment.yml holds all that the build needs.
uses_conda() { [[ -n ${CONDA_PREFIX:-} && -d $CONDA_PREFIX/lib/cmake/Qt6Charts && -d $CONDA_PREFIX/lib/cmake/dnnl ]]; }

is_configured() { [[ -f $build_dir/build.ninja && -f $build_dir/CMakeCache.txt ]]; }

# CMake refuses a cache that was made before the checkout was moved or copied.
forget_moved_build() {
  local home
  home=$(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$build_dir/CMakeCache.txt" 2>/dev/null) || return 0
  [[ $home -ef $root ]] || rm -rf "$build_dir/CMakeCache.txt" "$build_dir/CMakeFiles"
}

# A newer checkout may need more. What cannot be installed is tried once, since the user may have built it by hand.
install_new_needs() {
  local missing tried=$build_dir/.packages-tried
  if uses_conda || ! uses_apt; then return; fi
  missing=$(missing_packages "${required_packages[@]}")
  [[ -n $missing && $missing != "$(cat "$tried" 2>/dev/null)" ]] || return 0
  install_packages "${required_packages[@]}" && return
  list_packages
  echo "$missing" >"$tried"
}

configure() {
  local options=()
  forget_moved_build
  if is_configured; then
    install_new_needs
    return
  fi
  if uses_conda; then
    # The system's headers and libraries do not fit the environment's compiler.
    options=("-DCMAKE_PREFIX_PATH=$CONDA_PREFIX" '-DCMAKE_IGNORE_PREFIX_PATH=/usr;/usr/local;/')
  elif ! install_packages "${required_packages[@]}" -- "${optional_packages[@]}"; then
    list_packages
    say "packages cannot be installed automatically here; looking for the ones that are present"
  fi
  have cmake || die "CMake is missing"
  (cd "$root" && cmake --preset "$preset" --log-level=WARNING "${options[@]}" >&2) ||
    die "CMake could not configure the build; see its message above"
}

# build [TARGET...] says nothing when there is nothing to do. Without a target it only configures.
build() (
  mkdir -p "$build_dir"
  if have flock; then
    exec 9>"$build_dir/.lock"
    flock 9 # Two builds in one folder would spoil each other's files.
  fi
  configure
  (($# > 0)) || return 0
  cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}" --target "$@" 2>&1 9>&- |
    { grep --line-buffered -v -e 'Re-checking globbed directories' -e '^ninja: no work to do' || true; } >&2 ||
    die "the build failed; if a package is missing, delete $build_dir and try again"
) </dev/null
