#compdef hydractl
# Completion of hydractl for zsh. The program itself says what may come next.

_hydractl() {
    local -a answer candidates
    local program=${${(Q)words[1]}/#\~\//$HOME/} result=1
    answer=("${(@f)$($program completion next -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
    candidates=(${answer[2,-1]/$'\t'/:})
    compset -P 1 '--*='
    (($#candidates)) && _describe hydractl candidates && result=0
    case $answer[1] in
    files) _files && result=0 ;;
    directories) _files -/ && result=0 ;;
    programs) _command_names -e && result=0 ;;
    esac
    return result
}

# From a directory in $fpath, this file is itself the function's first call.
if [[ $funcstack[1] == _hydractl ]]; then
    _hydractl "$@"
else
    compdef _hydractl hydractl
fi
