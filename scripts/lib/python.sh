# shellcheck shell=bash
# Python environments under build/. Source it after build.sh.
# shellcheck disable=SC2154

# Prints a Python that can make an environment, the system's by preference.
base_python() {
  local python
  install_packages python3 python3-venv || true
  for python in /usr/bin/python3 python3; do
    if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  die "Python 3.11 or newer is needed, with its venv module"
}

# python_environment NAME PIP_ARGUMENT... prints the environment's folder. It is made again only when the
# arguments, or the requirements that they name, change.
python_environment() (
  local folder=$root/build/venv-$1 argument wanted python
  shift
  cd "$root" || exit
  wanted=$(
    echo "$folder" "$@"
    for argument in "$@"; do
      if [[ -f $argument ]]; then cat "$argument"; fi
      if [[ -f $argument/pyproject.toml ]]; then cat "$argument/pyproject.toml"; fi
    done
  )
  if [[ ! -x $folder/bin/python || $(cat "$folder/installed" 2>/dev/null) != "$wanted" ]]; then
    say "making the Python environment $folder"
    python=$(base_python) || exit
    { "$python" -m venv --clear "$folder" &&
      "$folder/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check "$@"; } >&2 ||
      die "could not make $folder"
    echo "$wanted" >"$folder/installed"
  fi
  echo "$folder"
)

# Prints a Python with PyTorch and the rest of tests/frameworks/requirements.txt, which take several gigabytes.
frameworks_python() {
  local folder
  if [[ -n ${HOOKSCOPE_PYTHON:-} ]]; then
    echo "$HOOKSCOPE_PYTHON"
    return
  fi
  folder=$(python_environment frameworks -r tests/frameworks/requirements.txt --editable app/python) || exit
  echo "$folder/bin/python"
}
