# Bash completion for corestack and snapcore. The options come from each tool's --usage.
# shellcheck shell=bash

_corestack_offer() {
    mapfile -t COMPREPLY < <(compgen "$@")
}

_corestack_offer_pids() {
    local folders=(/proc/[1-9]*)
    _corestack_offer -W "${folders[*]#/proc/}" -- "$1"
}

# _corestack_formats [COMMAND]
_corestack_formats() {
    case ${1:-} in
    '') echo text json jstack folded html ;;
    compare) echo text json folded html ;;
    *) echo text json html ;;
    esac
}

_corestack_complete() {
    local tool=${1/#\~/$HOME} word=$2 previous=$3 command=() commands=
    if [[ $tool != *snapcore ]]; then
        commands=$("$tool" --help | sed -n '/^Other commands/,/^$/s/^  corestack \([a-z]*\) .*/\1/p')
        ! grep -qxF -- "${COMP_WORDS[1]:-/}" <<<"$commands" || command=("${COMP_WORDS[1]}")
    fi
    # Bash splits --format=json into three words.
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word != = ]] || word=
    COMPREPLY=()
    case $previous in
    -f | --format) _corestack_offer -W "$(_corestack_formats "${command[@]}")" -- "$word" ;;
    --frames) _corestack_offer -W 'all java native' -- "$word" ;;
    --color) _corestack_offer -W 'auto always never' -- "$word" ;;
    -p | --pid) _corestack_offer_pids "$word" ;;
    --sysroot | --debug-dir) compopt +o default -o dirnames ;;
    -t | --thread | -n | --depth | --max-pause | --max-wait | --max-disk | --core-limit | --pidfd | --count | --interval) compopt +o default ;;
    -o | --output | --exe | --pack | --hprof) ;;
    *)
        if [[ $word == -* ]]; then
            _corestack_offer -W "$("$tool" "${command[@]}" --usage | grep -o '\[--[a-z][a-z-]*' |
                tr -d '[')" -- "$word"
        elif [[ $tool == *snapcore ]]; then
            _corestack_offer_pids "$word"
        elif ((COMP_CWORD == 1)); then
            compopt -o filenames 2>/dev/null || true
            _corestack_offer -f -W "$commands" -- "$word"
        fi
        ;;
    esac
}

complete -o default -F _corestack_complete corestack snapcore
