# Plays Gemini CLI: it opens a session, lists Courier's tools, and logs each prompt that it is sent.
PATH=/usr/bin:/bin
export LC_ALL=C
printf '%s\n' "$@" > "$HOME/arguments"
env > "$HOME/environment"
session=session-$$
for word; do
    case $word in
        --resume=*) session=${word#*=} ;;
        --ask) echo "Do you trust this folder?"; exec sleep 600 ;;
        --fail) echo "no key is set"; exit 7 ;;
        --no-server) no_server=1 ;;
        --silent) exec sleep 600 ;;
        --tmux) (cp /bin/bash "$HOME/tmux"; setsid "$HOME/tmux" -c 'sleep 600 & echo $$ $! > "$HOME/shared"; wait' &) ;;
        --bare-orphan) (trap '' HUP; env -i /bin/sleep 600 & echo $! > "$HOME/orphan") ;;
        --orphan) (trap '' HUP; sleep 600 & echo $! > "$HOME/orphan") ;;
    esac
done

draw() {
    local edge=────────────────────────────────────────
    printf '\e[H\e[J%s\r\n%s\r\n> %s\r\n%s\r\nfooter' "sent: ${last:0:30}" $edge "$draft" $edge
}

stty raw -echo
draw
[ -n "$no_server" ] || "$COURIER" mcp --harness gemini > /dev/null < <(
    echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'
    exec sleep 600
) &
"$COURIER" hook --harness gemini <<< "{\"hook_event_name\": \"SessionStart\", \"session_id\": \"$session\", \"cwd\": \"$PWD\"}"
while IFS= read -rN1 key; do
    case $key in
        $'\r' | $'\n') printf '%s\n' "$draft" >> "$HOME/prompts"; last=$draft draft= ;;
        $'\x15') draft= ;;
        *) draft+=$key ;;
    esac
    case $last in
        crash) draw; exit 9 ;;
        show=*) "$COURIER" hook --harness gemini <<< "{\"hook_event_name\": \"BeforeAgent\", \"session_id\": \"${last#*=}\"}"; last= ;;
        conpty) printf '\e[?9001h'; last=asked ;;
        quit) kill $!; exit 0 ;;
    esac
    read -rt0 || draw
done
