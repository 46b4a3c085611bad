# shellcheck shell=bash
# The cache of test tools, which all checkouts share. For other scripts to source.

cache=${STACKTAP_TEST_CACHE:-/var/cache/stacktap-tests}

fail() {
	echo "${0##*/}: $*" >&2
	exit 1
}

is_ready() {
	[[ -f $1/.ready && $(<"$1/.ready") == "$2" ]]
}

# cached NAME REQUEST FILL: calls `FILL DIRECTORY REQUEST` unless that was done before.
# The stamp is written last and holds the request, so an interrupted or outdated entry is redone.
cached() {
	local directory=$cache/$1 request=$2 fill=$3
	is_ready "$directory" "$request" && return
	if ! mkdir -p "$cache" 2>/dev/null || [[ ! -w $cache ]]; then
		fail "cannot write to $cache; use sudo, or set STACKTAP_TEST_CACHE"
	fi
	{
		flock 9
		is_ready "$directory" "$request" && return
		echo "${0##*/}: fetching $directory" >&2
		rm -rf "$directory"
		"$fill" "$directory" "$request" >&2 </dev/null
		echo "$request" >"$directory/.ready"
	} 9>"$directory.lock"
}
