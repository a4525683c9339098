# shellcheck shell=bash
# Timed stages. One that fails does not stop the next, so that a single run shows every fault.

stage_results=()
stage_status=0

# stage NAME COMMAND...
stage() {
  local name=$1 started=$SECONDS verdict=ok
  shift
  say "== $name"
  "$@" || verdict=FAILED stage_status=1
  stage_results+=("$(printf '%-14s %-6s %4d s' "$name" "$verdict" $((SECONDS - started)))")
  say "== ${stage_results[-1]}"
}

# Prints the times, and exits with 1 if a stage failed.
finish_stages() {
  if ((${#stage_results[@]} > 1)); then
    printf '  %s\n' "${stage_results[@]}" "$(printf '%-21s %4d s' total "$SECONDS")" >&2
  fi
  exit "$stage_status"
}
