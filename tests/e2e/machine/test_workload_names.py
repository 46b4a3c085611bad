"""The names of containers and pods, from the files and processes that their engines leave."""
import itertools
import json
import os
import re
import shutil
import signal

import pytest

from harness.agent import Agent
from harness.caps import capped
from harness.hosts import OTHER_USER, SECRET, USER, Host, as_user, id_of, pod_cgroup, uid_of
from harness.processes import wait_for_cpu, wait_for_cpu_of_each, wait_until
from harness.sandbox import child_of
from harness.tools import DEBIAN_PYTHON, PROGRAMS

NAMES = ("namespace", "pod_name", "container_name")
MANAGER = f"user.slice/user@{USER}.service"
UNIT_CAPABILITIES = "-all,+bpf,+perfmon,+sys_ptrace,+dac_read_search,+checkpoint_restore,+syslog"


@pytest.fixture
def host(spawn, stacktap):
    with Host(spawn, stacktap) as host:
        yield host


def dumped(stacktap, host, under=()):
    """Return what `dump -a` says of each process, by its id."""
    result = stacktap.run("dump", "-a", "-f", "json", under=(*host.enter, *under))
    assert SECRET not in result.stdout + result.stderr
    return {process["pid"]: process for process in json.loads(result.stdout)["processes"]}


def assert_names(stacktap, host, expected, under=()):
    """`expected` has, by cgroup, the names that a process in it has, joined by spaces."""
    pids = {cgroup: host.contain(cgroup).inner_pid for cgroup in expected}
    processes = dumped(stacktap, host, under)
    assert {cgroup: " ".join(processes[pid][key] for key in NAMES if key in processes[pid])
            for cgroup, pid in pids.items()} == expected
    return {cgroup: processes[pid] for cgroup, pid in pids.items()}


def start_monitor(host, container, name, before=()):
    """A stand-in for conmon, with the words that podman gives it."""
    if not host.path("/var/bin/conmon").exists():
        shutil.copy("/bin/sh", host.path("/var/bin/conmon"))
    host.path("/var/bin/monitor").write_text("echo ready; read never")
    host.target(*before, "/var/bin/conmon", "/var/bin/monitor", "--api-version", "1", "-c",
                container, "-u", container, "-r", "/usr/bin/crun", "-n", name,
                "--exit-command-arg", "-n", "--exit-command-arg", "other")


def test_kubernetes_under_any_runtime(stacktap, host):
    long_pod, longer_pod = "a" * 190, "b" * 205
    for pod in ("web-5d9c-x2x", "db-0", long_pod, longer_pod):
        host.add_pod("shop", pod)
        host.add_link("shop", pod, "app-server-for-the-shop-s-front", id_of(pod))
    host.add_link("shop", "web-5d9c-x2x", "proxy", id_of("proxy"))
    host.add_link("lab", "logs.elsewhere", "app", id_of("elsewhere"))
    app = "app-server-for-the-shop-s-front"
    web, db = f"kubepods/pod{uid_of('web-5d9c-x2x')}", f"kubepods/besteffort/pod{uid_of('db-0')}"
    assert_names(stacktap, host, {
        pod_cgroup("web-5d9c-x2x", id_of("web-5d9c-x2x")): f"shop web-5d9c-x2x {app}",
        f"{web}/{id_of('proxy')}": "shop web-5d9c-x2x proxy",
        f"{web}/{id_of('sandbox')}": "shop web-5d9c-x2x",
        f"{db}/crio-{id_of('db-0')}": f"shop db-0 {app}",
        f"{db}/crio-conmon-{id_of('db-0')}": "shop db-0",
        pod_cgroup(long_pod, id_of(long_pod)): f"shop {long_pod} {app}",
        # Too little of the id is left in the link's name.
        pod_cgroup(longer_pod, id_of(longer_pod)): f"shop {longer_pod}",
        pod_cgroup("logs.elsewhere", id_of("elsewhere")): "lab logs.elsewhere app",
        pod_cgroup("unknown", id_of("unknown")): "",
        # A node of kind is itself a container.
        f"docker-{id_of('node')}.scope/{pod_cgroup('db-0', id_of('db-0'))}": f"shop db-0 {app}",
    })


def test_docker_compose_and_swarm(stacktap, host):
    compose = {"com.docker.compose.project": "shop", "com.docker.compose.service": "web"}
    host.write("/etc/docker/daemon.json", {"data-root": "/var/big/docker"})
    host.add_to_docker("cache", id_of("a"), {"Name": "/label"})
    host.add_to_docker("shop-web-1", id_of("b"), compose)
    host.add_to_docker("shop-web-run-0a1b2c3d4e5f", id_of("c"), compose)
    host.add_to_docker("shop_web_run_0a1b2c3d4e5f", id_of("old"), compose)
    host.add_to_docker("big", id_of("big"), {"notes": "x" * (1 << 20)})
    host.add_to_docker("shop_api.2.kq0x", id_of("d"), {"com.docker.swarm.service.name": "shop_api"})
    host.add_to_docker("mine", id_of("e"), {"com.docker.swarm.service.name": "theirs"})
    host.add_to_docker("moved", id_of("f"), folder="/var/big/docker")
    host.add_to_docker("rootless", id_of("g"), folder=f"/var/home/{USER}/.local/share/docker",
                       user=USER)
    host.delegate(MANAGER, USER)
    assert_names(stacktap, host, {
        f"system.slice/docker-{id_of('a')}.scope": "cache",
        f"docker/{id_of('b')}": "shop-web-1",
        f"docker/{id_of('c')}": "shop-web-run",
        f"docker/{id_of('old')}": "shop_web_run",
        f"docker/{id_of('big')}": "",
        f"docker/{id_of('d')}": "shop_api",
        f"docker/{id_of('e')}": "mine",
        f"docker/{id_of('f')}/system.slice/cron.service": "moved",
        f"{MANAGER}/user.slice/docker-{id_of('g')}.scope": "rootless",
    })


def test_podman_and_quadlet(stacktap, host):
    host.add_to_podman({id_of("a"): "renamed", id_of("b"): "systemd-web"})
    host.add_to_podman({id_of("c"): "once"}, "volatile-containers.json")
    host.add_to_podman({id_of("d"): "rootless"}, user=USER)
    start_monitor(host, id_of("a"), "as-started")
    start_monitor(host, id_of("e"), "other-storage")
    start_monitor(host, id_of("f"), "no-home", as_user(4103))
    host.delegate(MANAGER, USER)
    host.delegate("system.slice/job.service", 4103)
    quadlet = f"system.slice/web.service/libpod-payload-{id_of('b')}"
    processes = assert_names(stacktap, host, {
        f"machine.slice/libpod-{id_of('a')}.scope/container": "renamed",
        quadlet: "systemd-web",
        f"libpod_parent/libpod-{id_of('c')}": "once",
        f"{MANAGER}/user.slice/libpod-{id_of('d')}.scope": "rootless",
        f"machine.slice/libpod-{id_of('e')}.scope": "other-storage",
        f"system.slice/job.service/libpod-payload-{id_of('f')}": "no-home",
        f"machine.slice/libpod-conmon-{id_of('a')}.scope": "",
    })
    assert processes[quadlet]["unit"] == "web.service"
    assert processes[quadlet]["container"] == id_of("b")


def test_one_dump_names_the_containers_of_many_users(stacktap, host):
    expected = {}
    for user in range(5000, 5010):
        container = id_of(str(user))
        start_monitor(host, container, f"of-{user}", as_user(user))
        expected[f"{host.delegate(f'user@{user}.service', user)}/libpod-{container}"] = f"of-{user}"
    assert_names(stacktap, host, expected)


def test_from_a_container_without_volumes_and_with_few_capabilities(stacktap, host):
    host.add_link("shop", "web-0", "app", id_of("a"))
    host.add_to_docker("cache", id_of("b"))
    host.add_to_podman({id_of("c"): "rootless"}, user=USER)
    start_monitor(host, id_of("d"), "monitored")
    host.delegate(MANAGER, USER)
    # Debian's kernels want CAP_SYS_ADMIN for perf events, and it opens no file.
    capabilities = UNIT_CAPABILITIES + ",+sys_admin"
    agent = (*host.within(pod_cgroup("agent", id_of("agent"))), "unshare", "--mount", "--cgroup",
             "sh", "-ec", 'mount -t tmpfs none /var; umount /etc -l; exec "$@"', "sh",
             *as_user(OTHER_USER), f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}")
    assert_names(stacktap, host, {
        pod_cgroup("web-0", id_of("a")): "shop web-0 app",
        f"docker/{id_of('b')}": "cache",
        f"{MANAGER}/libpod-{id_of('c')}.scope": "rootless",
        f"machine.slice/libpod-{id_of('d')}.scope": "monitored",
    }, under=agent)


def test_only_a_containers_owner_names_it(stacktap, host):
    host.add_pod("shop", "web-0")
    host.add_link("shop", "web-0", "app", id_of("a"))
    host.add_to_docker("cache", id_of("b"))
    host.add_to_docker("builder", id_of("c"))
    theirs = host.add_to_podman({id_of("d"): "theirs"}, user=OTHER_USER)
    host.path(f"/var/home/{USER}/.local/share/containers/storage/overlay-containers/"
              "containers.json").symlink_to("/" + str(theirs.relative_to(host.root)))
    start_monitor(host, id_of("e"), "by-a-user", as_user(USER))
    start_monitor(host, id_of("e"), "by-a-container", host.within(f"docker/{id_of('b')}"))
    start_monitor(host, id_of("f"), "shop/app", as_user(USER))
    mine = host.delegate("system.slice/job.service", USER)
    assert_names(stacktap, host, {
        f"{mine}/{pod_cgroup('web-0', id_of('a'))}": "",
        f"{mine}/docker-{id_of('b')}.scope": "",
        f"{mine}/libpod-{id_of('d')}.scope": "",
        f"{mine}/libpod-{id_of('f')}.scope": "",
        f"machine.slice/libpod-{id_of('e')}.scope": "",
        f"docker/{id_of('c')}/{pod_cgroup('web-0', id_of('a'))}": "builder",
        f"docker/{id_of('c')}/{'deep/' * 40}{id_of('b')}": "",
    })


def test_files_that_are_not_what_they_should_be(stacktap, host):
    folder = f"/var/home/{USER}/.local/share/docker"
    contents = ['{"Name": "/cut', '{"Name": 5}', "[" * 100_000, '{"Name": "/a\\u001b[2Jb"}',
                json.dumps({"Name": "/" + "x" * 300}), '{"Name": "/a\\u0000b"}', "", "", ""]
    paths = [host.write(f"{folder}/containers/{id_of(str(number))}/config.v2.json", content, USER)
             for number, content in enumerate(contents)]
    os.truncate(paths[-3], 1 << 40)
    paths[-2].unlink()
    os.mkfifo(paths[-2])
    paths[-1].unlink()
    paths[-1].symlink_to("/dev/zero")
    host.add_to_docker("sound", id_of("sound"), folder=folder, user=USER)
    host.add_pod("shop", "web-0")
    for name in (f"-{id_of('a')}.log", f"web-0_shop-{id_of('a')}.log", "web-0_shop_app-.log"):
        host.path(f"/var/log/containers/{name}").touch()
    host.path("/var/log/pods/stray").touch()
    host.delegate(MANAGER, USER)
    assert_names(stacktap, host, {
        **{f"{MANAGER}/docker-{path.parent.name}.scope": "" for path in paths},
        f"{MANAGER}/docker-{id_of('sound')}.scope": "sound",
        pod_cgroup("web-0", id_of("a")): "shop web-0",
    }, under=capped())


def test_a_name_that_comes_after_the_start(host, compiled):
    host.add_pod("shop", "web-0")
    with host.recording("-a") as recording:
        spin = host.contain(pod_cgroup("web-0", id_of("a")), compiled("spin.c"))
        wait_for_cpu(spin.outer_pid, 0.3)
        host.add_link("shop", "web-0", "app", id_of("a"))
        wait_for_cpu(spin.outer_pid, 0.1)
    profile = recording.profile.labelled(container=id_of("a"))
    assert [profile.label_values(key) for key in NAMES] == [{"shop"}, {"web-0"}, {"app"}]


def test_a_name_is_read_once_and_outlasts_its_container(host, compiled):
    file = host.add_to_docker("once", id_of("a"))
    os.utime(file, (0, 0))
    with host.recording("-a") as recording:
        host.run(*host.within(f"docker/{id_of('a')}"), compiled("spin.c"), 0.1)
        wait_until(lambda: file.stat().st_atime, "stacktap has read the file")
        os.utime(file, (0, 0))
        for _ in range(5):
            host.run(*host.within(f"docker/{id_of('a')}"), compiled("spin.c"), 0.05)
        assert file.stat().st_atime == 0
        (host.cgroups / "docker" / id_of("a")).rmdir()
        file.unlink()
    assert recording.profile.labelled(process="spin").label_values("container_name") == {"once"}


def test_dumps_and_events_say_where(stacktap, host):
    host.add_link("shop", "web-0", "app", id_of("a"))
    host.add_to_podman({id_of("b"): "systemd-db"})
    places = {
        pod_cgroup("web-0", id_of("a")): "container app, pod shop/web-0",
        f"db.service/libpod-payload-{id_of('b')}": "container systemd-db, unit db.service",
        pod_cgroup("new", id_of("c")): f"container {id_of('c')[:12]}, pod {uid_of('new')}",
        "system.slice/cron.service": "unit cron.service"}
    pids = {cgroup: host.contain(cgroup).inner_pid for cgroup in places}
    text = stacktap.run("dump", "-a", under=host.enter).stdout
    for cgroup, place in places.items():
        assert re.search(rf"^Process {pids[cgroup]}: .* \(1 thread\) in {place}, age .* resident$",
                         text, re.M), text

    watch = ("watch", "--on", "signal:USR1")
    command = ("--", *host.within(pod_cgroup("web-0", id_of("a"))), "sh", "-c",
               "trap : USR1; kill -USR1 $$")
    text = stacktap.run(*watch, *command, under=host.enter).stdout
    assert "(sh), in container app, pod shop/web-0\n" in text
    event = json.loads(stacktap.run(*watch, "-f", "json", *command, under=host.enter).stdout)
    assert [event[key] for key in NAMES] == ["shop", "web-0", "app"]


def test_services_outlast_a_deploy_only_on_request(stacktap, host, store, compiled):
    for pod in ("web-old", "web-new"):
        host.add_link("shop", pod, "app", id_of(pod))
    host.add_to_docker("cache", id_of("cache"))
    cgroups = [pod_cgroup("web-old", id_of("web-old")), pod_cgroup("web-new", id_of("web-new")),
               f"docker/{id_of('cache')}", "system.slice/job@3.service", "session-1.scope"]
    host.path("/var/alias").symlink_to(compiled("spin.c"))
    pids = [host.contain(cgroup, "/var/alias").outer_pid for cgroup in cgroups]
    for flags, expected in (
            ((), [id_of(word)[:12] for word in ("web-old", "web-new", "cache")] + ["job", "alias"]),
            (("--service-from", "workload"), ["shop/app", "cache", "job", "spin"])):
        parca = store("parca").start()
        agent = Agent(stacktap, "--match", "^/var/alias", *parca.flags, *flags, under=host.enter)
        wait_for_cpu_of_each(pids, 0.05)
        os.kill(child_of(agent.process.pid), signal.SIGTERM)
        agent.process.finish()
        assert {push.labels["service_name"] for push in parca.accepted} == set(expected)
        assert {push.labels.get("pod_name") for push in parca.accepted} == {
            "web-old", "web-new", None}


@pytest.mark.slow
def test_an_agent_follows_a_new_name_and_keeps_the_last(stacktap, host, store):
    """With small tables and many processes, it forgets its threads every few intervals."""
    file = host.add_to_docker("before", id_of("a"))
    host.contain(f"docker/{id_of('a')}", "sh", "-c", "echo ready; while /bin/true; do :; done")
    parca = store("parca").start()
    agent = Agent(stacktap, "-a", "--interval", "100ms", "--max-table-bytes", "256K",
                  "--service-from", "workload", *parca.flags, under=host.enter)

    def services():
        return [push.labels["service_name"] for push in list(parca.accepted)
                if "container" in push.labels]
    wait_until(services, "it has pushed")
    host.add_to_docker("after", id_of("a"))
    wait_until(lambda: "after" in services(), "it has the new name")
    file.unlink()
    count = len(services())
    wait_until(lambda: len(services()) > count + 10, "it has pushed more")
    os.kill(child_of(agent.process.pid), signal.SIGTERM)
    agent.process.finish()
    assert [name for name, _ in itertools.groupby(services())] == ["before", "after"]


def serve_home(host, manner):
    """Put the user's home, with what it holds, behind a server that answers in that manner."""
    home = f"/var/home/{USER}"
    host.path(home).mkdir(exist_ok=True)
    host.path(home).rename(host.path("/var/served"))
    host.path(home).mkdir()
    server = host.target(DEBIAN_PYTHON, PROGRAMS / "stalling_fs.py", "/var/served", home)
    print(manner, "getattr", file=server.stdin, flush=True)
    assert server.read_line() == "done"


@pytest.mark.slow
def test_a_dump_waits_for_a_slow_disk(stacktap, host):
    for name in "abcdefgh":
        host.add_to_docker(name, id_of(name), folder=f"/var/home/{USER}/.local/share/docker",
                           user=USER)
    serve_home(host, "slow")
    host.delegate(MANAGER, USER)
    assert_names(stacktap, host, {f"{MANAGER}/docker-{id_of(name)}": name for name in "abcdefgh"})


@pytest.mark.slow
def test_a_home_that_stalls_holds_up_nothing_else(stacktap, host):
    serve_home(host, "stall")
    host.add_to_podman({id_of("b"): "of-root"})
    host.add_to_podman({id_of("c"): "of-another"}, user=OTHER_USER)
    start_monitor(host, id_of("a"), "behind-the-stall", as_user(USER))
    assert_names(stacktap, host, {
        f"{host.delegate(MANAGER, USER)}/libpod-{id_of('a')}.scope": "",
        f"machine.slice/libpod-{id_of('b')}.scope": "of-root",
        f"{host.delegate('other.service', OTHER_USER)}/libpod-{id_of('c')}.scope": "of-another",
    })
