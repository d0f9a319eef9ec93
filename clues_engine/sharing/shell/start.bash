# What bash reads first. $__clues is the program that places commands, and __clues_listed the remote list.
# The functions come before the user's own file, so that none of its aliases gets into them.

__clues_place() {
    local __clues_words
    builtin printf -v __clues_words ' %q' "$__clues" "$@"
    builtin eval "$__clues_words" # so that `jobs` shows the command
}

function @ { __clues_place @ "$@"; }
function @local { builtin command "$@"; }

__clues_not_found() {
    if [[ $1 == @* ]]; then
        builtin exec "$__clues" "$@"
    elif builtin declare -F __clues_own_handler >/dev/null; then
        __clues_own_handler "$@"
    else
        builtin printf 'bash: %s: command not found\n' "$1" >&2
        return 127
    fi
}

# Reading ~/.bashrc again may undo this, so it is done for every line.
__clues_watch_prompt() {
    if [[ ${PROMPT_COMMAND[*]-} != *__clues_is_first=* ]]; then
        PROMPT_COMMAND+=$'\n__clues_is_first=yes'
        __clues_is_first=yes
    fi
}

# Only a first line is looked at: a later one may be inside a quotation or a here-document.
__clues_move_marks() {
    __clues_watch_prompt
    if [[ ${__clues_is_first-} && $READLINE_LINE == *[[:blank:]]@* ]]; then
        local line
        line=$("$__clues" marks <<<"$READLINE_LINE") && READLINE_LINE=$line
    fi
    __clues_is_first=
}

__clues_begin() {
    local name text keymap
    for name in "${__clues_listed[@]}"; do
        builtin declare -F "$name" >/dev/null || builtin eval "function $name { __clues_place @ $name \"\$@\"; }"
    done
    if text=$(builtin declare -f command_not_found_handle); then
        builtin eval "__clues_own_handler${text#command_not_found_handle}"
    fi
    command_not_found_handle() { __clues_not_found "$@"; }
    [[ $- == *i* ]] && [[ -o emacs || -o vi ]] || return 0
    for keymap in emacs vi-insert vi-command; do
        # As the last argument, $_ keeps its value.
        builtin bind -m "$keymap" -x '"\C-^m": __clues_move_marks "$_"'
        builtin bind -m "$keymap" '"\C-^a": accept-line'
        builtin bind -m "$keymap" '"\C-m": "\C-^m\C-^a"'
        builtin bind -m "$keymap" '"\C-j": "\C-^m\C-^a"'
    done
}

if [[ $__clues_reads_own && -r ~/.bashrc ]]; then
    # shellcheck disable=SC1090 # the user's
    . ~/.bashrc
fi
__clues_begin
