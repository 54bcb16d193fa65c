# shellcheck shell=bash
# Completion for berth. It reads the command's own --help, and so is never out of date.

_berth() {
  local current=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") word help choices
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ""; do
    help=$("${command[@]}" --help 2>/dev/null)
    choices=$(sed -nE '/^Subcommands:/,/^$/s/^  ([a-z]+) .*/\1/p' <<<"$help")
    if [[ -z $word ]] || ! grep -qxF -- "$word" <<<"$choices"; then break; fi
    command+=("$word")
  done

  if [[ $current == -* ]]; then
    choices=$(sed -nE 's/^  (-[a-z],)?(--[a-z-]+).*/\2/p' <<<"$help")
  elif [[ -z $choices && $help == *TABLE* ]] && ((COMP_CWORD == ${#command[@]})); then
    choices=$(find /dev/shm -maxdepth 1 -type f -printf '%f\n')
  fi
  # Not compgen -W, which would expand whatever is in a file's name.
  COMPREPLY=()
  while IFS= read -r word; do
    [[ -z $word || $word != "$current"* ]] || COMPREPLY+=("$(printf %q "$word")")
  done <<<"$choices"
}

complete -o default -F _berth berth
