# shellcheck shell=bash
# Commands and options are read from the program's own help, so they are never out of date.

_hookscope() {
  local word=${COMP_WORDS[COMP_CWORD]} commands command=() offered=
  commands=$("$1" --help 2>/dev/null | sed -n '/^S[Uu][Bb]/,$s/^  \([a-z][a-z-]*\) .*/\1/p')
  if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then command=("${COMP_WORDS[1]}"); fi
  if [[ ${COMP_WORDS[COMP_CWORD - 1]} == --for ]]; then
    offered="torch paddle"
  elif [[ $word == -* ]]; then
    offered=$("$1" "${command[@]}" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]+' | sort -u)
  elif ((COMP_CWORD == 1)); then
    offered=$commands
  fi
  mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$word")
}

complete -o default -F _hookscope hookscope
