"""Third-party programs, each with work that outlasts a comparison.

Each function is given `spawn` and a directory, and returns the process to observe.
"""
import subprocess
from pathlib import Path

from harness.processes import wait_for_cpu, wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS, ROOT, conda_prefix

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
NOBODY = {"user": "nobody", "group": "nogroup", "extra_groups": []}

QUERIES = """\
create table t as select n, md5(n::text) s, random() r from generate_series(1, 2000) n
create index on t (s)
analyze t
select count(*), avg(a.r::numeric) from t a join t b on left(a.s, 3) = left(b.s, 3)
select max(j ->> 's') from (select to_jsonb(t) j from t where s ~ '[a-c]{2}\\d' order by r) x
select sum(w) from (select rank() over (partition by n % 7 order by s) w from t) x
do $$ begin for i in 1..200 loop update t set r = r + 1 where s = md5(i::text); end loop; end $$
select count(*) from information_schema.columns where table_name = 't'
select count(to_tsvector('english', s || ' running dogs')) from t where n < 500
drop table t"""

REDIS_SCRIPT = """\
for i = 1, 50 do
  redis.call('zadd', 'z', math.random(), i)
  redis.call('hset', 'h', i, cjson.encode({i, string.rep('x', i)}))
end
redis.call('sort', 'z', 'desc')
return redis.call('zrange', 'z', 0, 20, 'withscores')"""

CPP_HEAD = """\
#include <algorithm>
#include <vector>
"""
CPP_FUNCTION = """\
long function@(std::vector<int> &keys) {
    std::vector<long> sums(@ + 1);
    std::sort(keys.begin(), keys.end());
    for (int i = 0; i < 8; i++)
        for (int key : keys) sums[key % (@ + 1)] += key * i / 7;
    return *std::max_element(sums.begin(), sums.end());
}
"""

SHELL_SCRIPT = """\
f() { typeset -i n=$1; (( n > 0 )) && f $((n - 1)); words[n]=${text//[aeiou]/$n}; }
while :; do
  text="the quick $RANDOM fox"; f 2
  case ${words[1]} in *+([0-9])*x) printf=${#words[@]} ;; esac
  eval "print -r -- \\${text%% *}" /usr/l*b; set -s -- $text
done"""

PPROF_COMMANDS = "top\ntree\ntraces\npeek .\ndot\nraw\ntags\nproto"


def busy(process, seconds=0.1):
    wait_for_cpu(process.pid, seconds)
    return process


def repeating(spawn, text):
    return spawn("yes", text).stdout


def postgresql(spawn, directory):
    tools, data = conda_prefix("postgresql") / "bin", directory / "postgresql"
    directory.chmod(0o711)
    data.mkdir()
    spawn("chown", "nobody", data).finish()
    spawn(tools / "initdb", "--no-sync", "--locale=C", data, cwd=data, **NOBODY).finish()
    return busy(spawn(tools / "postgres", "--single", "-F", "-D", data, "postgres", cwd=data,
                      stdin=repeating(spawn, QUERIES), **QUIET, **NOBODY))


def redis(spawn, directory):
    tools, socket = conda_prefix("redis") / "bin", directory / "redis.socket"
    server = spawn(tools / "redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                   **QUIET)
    wait_until(socket.exists, "redis listens")
    benchmark = (tools / "redis-benchmark", "-s", socket, "-l", "-c", 2, "-r", 10000)
    spawn(*benchmark, "-n", 2000, "-P", 200, "-t", "set,get,incr,lpush,lpop,sadd,zadd", **QUIET)
    spawn(*benchmark, "-P", 4, "eval", REDIS_SCRIPT, 0, **QUIET)
    return busy(server)


def compiler(spawn, directory):
    source = directory / "many.cc"
    source.write_text(CPP_HEAD + "".join(CPP_FUNCTION.replace("@", str(n)) for n in range(1500)))
    spawn("g++", "-E", source, "-o", directory / "many.ii").finish()
    program = spawn("g++", "-print-prog-name=cc1plus").finish().stdout.strip()
    return busy(spawn(program, "-quiet", "-O3", "-g", "-fpreprocessed", directory / "many.ii",
                      "-o", directory / "many.s", **QUIET))


def pytorch(spawn, directory):
    process = spawn(DEBIAN_PYTHON, PROGRAMS / "real/training.py")
    assert process.read_line() == "ready"
    return process


def ripgrep(spawn, directory):
    return busy(spawn(conda_prefix("ripgrep") / "bin/rg", "--no-config", "--threads", 2, "--json",
                      "--ignore-case", r"\b(\w+)\W+\w{3}\b", *["/usr/include"] * 5000, **QUIET))


def go_pprof(spawn, directory):
    profile = max((ROOT / "tests/releases").rglob("*.pb.gz"), key=lambda path: path.stat().st_size)
    return busy(spawn(conda_prefix("go") / "bin/pprof", "-symbolize=none", "-output=/dev/stdout",
                      profile, stdin=repeating(spawn, PPROF_COMMANDS), **QUIET))


def musl_shell(spawn, directory):
    """Debian's static build, without symbols or tables. It starts once a line has been sent."""
    program = Path("/usr/lib/x86_64-linux-musl/bin/mksh")
    return spawn("sh", "-c", 'echo ready; read line; exec "$@"', "sh", program, "-c", SHELL_SCRIPT)
