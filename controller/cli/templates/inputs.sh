# A manual run's inputs arrive as variables, and each value stays one argument.
flags=()
add_flags() {
  [ -n "$2" ] || return 0
  local items="${2//$'\r'/}"
  while read -r item; do flags+=("$1=$item"); done <<< "${items//,/$'\n'}"
}
[ -z "${TOOLSYNC_ALLOW_DELETES:-}" ] || flags+=("--allow-deletes=$TOOLSYNC_ALLOW_DELETES")
add_flags --overwrite "${TOOLSYNC_OVERWRITE:-}"
add_flags --accept "${TOOLSYNC_ACCEPT:-}"
add_flags --only "${TOOLSYNC_ONLY:-}"
