#!/bin/sh
# Runs shell code from a guest test: recording.sh STACKTAP SPIN CODE.
# The code can use these functions.
set -e
stacktap=$1
spin=$2

# Each CPU has one perf event for mappings, and the timers come after those.
is_sampling() {
	[ "$(readlink "/proc/$1"/fd/* | grep -c perf_event)" -gt "$(nproc --all)" ]
}

# start FLAG...: records to recorded.pb.gz, and returns once it samples.
start() {
	"$stacktap" record -r 199 -o recorded.pb.gz "$@" &
	recorder=$!
	until is_sampling $recorder; do
		kill -0 $recorder
		sleep 0.2
	done
}

stop() {
	kill "$recorder"
	wait "$recorder"
}

# run_for PID TICKS: waits until the process has used that many more hundredths of a second.
run_for() {
	goal=$(($(cpu_ticks "$1") + $2))
	while [ "$(cpu_ticks "$1")" -lt $goal ]; do
		sleep 0.2
	done
}

cpu_ticks() {
	read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ <"/proc/$1/stat"
	echo $((user + system))
}

# spinner NAME: prints the path of a copy of SPIN with that name.
spinner() {
	cp "$spin" "/run/$1"
	echo "/run/$1"
}

# within CGROUP COMMAND...: becomes the command, in a cgroup that is made if need be.
within() {
	mkdir -p "/sys/fs/cgroup/$1"
	echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
	shift
	exec "$@"
}

# spin_on_second_cpu CGROUP NAME: is busy there for 600 timer interrupts. On a busy host these, and
# so the samples, come more rarely than the guest's clock says.
spin_on_second_cpu() {
	within "$1" taskset 2 "$(spinner "$2")" >"/run/$2.ready" &
	until [ -s "/run/$2.ready" ]; do
		sleep 0.2
	done
	goal=$(($(second_cpu_interrupts) + 600))
	while [ "$(second_cpu_interrupts)" -lt $goal ]; do
		sleep 0.2
	done
	kill $!
	wait $! || true
}

second_cpu_interrupts() {
	while read -r name _ count _; do
		[ "$name" != LOC: ] || echo "$count"
	done </proc/interrupts
}

mount -t cgroup2 none /sys/fs/cgroup
eval "$3"
