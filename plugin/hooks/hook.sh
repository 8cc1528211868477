# Sourced by the hook's own shell. The quick form of `kibitzer hook` is looked up once per session.
quick="$CLAUDE_PLUGIN_DATA/hook-command"
if [ -n "$renew" ] || [ ! -s "$quick" ]; then
    mkdir -p "$CLAUDE_PLUGIN_DATA" && kibitzer runner plugin-command </dev/null >"$quick.$$"
    mv "$quick.$$" "$quick"
fi
[ -s "$quick" ] && . "$quick"
exit 0
