# Completion of hydractl for bash. The program itself says what may come next.
# shellcheck shell=bash

_hydractl() {
    # bash also splits words at = and :, so those that no space parts are joined again.
    local line=${COMP_LINE:0:COMP_POINT} typed=() word trimmed
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        trimmed=${line#"${line%%[![:space:]]*}"}
        if [[ $trimmed != "$line" || ${#typed[@]} == 0 ]]; then
            typed+=("")
        fi
        typed[-1]+=${trimmed:0:${#word}}
        line=${trimmed:${#word}}
    done

    local kind
    COMPREPLY=()
    {
        read -r kind
        while read -r word _; do
            [[ $word != "$2"* ]] || COMPREPLY+=("$word")
        done
    } < <("${1/#\~\//$HOME/}" completion next -- "${typed[@]:1}" 2>/dev/null)
    case $kind in
    files) compopt -o default ;;
    directories) compopt -o dirnames ;;
    programs)
        compopt -o default
        [[ $2 == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2")
        ;;
    esac
}

complete -F _hydractl hydractl
