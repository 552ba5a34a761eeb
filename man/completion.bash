# shellcheck shell=bash
# Completes motley and motleyd from their --help, so it knows whatever the installed ones do.

# Prints the words that may follow what is typed, or nothing where a file's name is wanted.
_motley_choices() {
    local program=$1 word=$2 previous=$3 typed='' help names next
    help=$("$program" --help 2>/dev/null) || return
    for next in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ''; do
        names=$(sed -n "/^Commands:/,/^\$/s/^  $typed\([a-z][a-z-]*\) .*/\1/p" <<<"$help")
        if [[ -z $next || $'\n'$names$'\n' != *$'\n'"$next"$'\n'* ]]; then
            break
        fi
        typed+="$next "
        # shellcheck disable=SC2086 # words from the help
        next=$("$program" $typed --help 2>/dev/null) && help=$next
    done
    if [[ $word == -* ]]; then
        sed -n 's/^  \(--[a-z0-9-]*\).*/\1/p' <<<"$help"
    elif [[ $previous == --* && $previous != *[!a-z0-9-]* ]]; then
        sed -n "s/^  $previous \([a-z-]*|[a-z|-]*\).*/\1/p" <<<"$help" | tr '|' '\n'
    elif [[ -z $next ]]; then
        sort -u <<<"$names"
    fi
}

_motley() {
    local choices
    choices=$(_motley_choices "${1/#\~\//$HOME/}" "$2" "$3")
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$2")
}

complete -o default -F _motley motley motleyd
