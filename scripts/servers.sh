# shellcheck shell=bash
# For scripts that run servers on loopback. Sets `scratch` to a folder; at exit, stops the servers
# and removes it.

scratch=$(mktemp -d)
server_ids=()
stop_servers() {
  kill "${server_ids[@]}" 2>/dev/null || true
  wait "${server_ids[@]}" 2>/dev/null || true
  server_ids=()
}
trap 'stop_servers; rm -rf "$scratch"' EXIT

# start_server COMMAND...: starts a server, and waits for it to log "listening on ADDRESS". Sets
# `address`, `server_id` and `server_log`.
start_server() {
  server_log=$(mktemp -p "$scratch")
  "$@" >"$server_log" 2>&1 &
  server_id=$!
  server_ids+=("$server_id")
  for _ in {1..3000}; do
    address=$(sed -n 's/.*listening on //p' "$server_log")
    [[ -z $address ]] || return 0
    kill -0 "$server_id" 2>/dev/null || break
    sleep 0.02
  done
  cat "$server_log" >&2
  echo "$1 did not start." >&2
  return 1
}
