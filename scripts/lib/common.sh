# shellcheck shell=bash
# What every script needs. Messages go to stderr, so that stdout belongs to the application.

root=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." >/dev/null && pwd)
cores=$(getconf _NPROCESSORS_ONLN)
if command -v nproc >/dev/null; then
  cores=$(env -u OMP_NUM_THREADS nproc)
fi
export root cores

say() { printf 'hookscope: %s\n' "$*" >&2; }

# The application itself exits with 0, 1 or 2.
die() {
  say "$*"
  exit 3
}

have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }
