"""The guest that runs systemd, as a server to deploy on: container engines, and a profile store."""
import json
import pickle
import shlex
import tempfile
import time
from functools import cached_property
from pathlib import Path

from harness.stores import Request, Store
from harness.tools import PROGRAMS, ROOT, conda_prefix

# Under emulation on a busy host, an engine can take a minute to start a container.
PATIENCE = 600
SQUEEZE = f"--volume={PROGRAMS}:/app:ro localhost/python python3 /app/squeeze.py"
QUADLET = f"""[Container]
Image=localhost/python
Exec=python3 /app/squeeze.py
Volume={PROGRAMS}:/app:ro
User=1234
Network=none
[Service]
TimeoutStartSec={PATIENCE}
"""
DOCKER = {"bridge": "none", "iptables": False, "ip6tables": False}
CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/python:latest"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
"""
KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
           "staticPodPath": "/etc/pods", "fileCheckFrequency": "2s", "cgroupDriver": "systemd",
           "enableServer": False, "healthzPort": 0, "resolvConf": "",
           "makeIPTablesUtilChains": False, "runtimeRequestTimeout": f"{PATIENCE}s",
           "authentication": {"webhook": {"enabled": False}},
           "authorization": {"mode": "AlwaysAllow"}}


class Server:
    """It takes the archives of the images localhost/python and localhost/stacktap."""

    def __init__(self, guest, python, stacktap):
        self.guest, self._python, self._images = guest, python, f"{python} {stacktap}"

    def shell(self, script, status=0):
        """Run it at the top of the checkout, and return both of its outputs."""
        result = self.guest.run("bash", "-ec", f"exec 2>&1\n{script}", cwd=ROOT,
                                timeout=2 * PATIENCE)
        assert result.returncode == status, f"{script}\n{result.stdout}"
        return result.stdout

    def write(self, path, text):
        self.shell(f"printf %s {shlex.quote(text)} | install -D -m 644 /dev/stdin {path}")

    def wait_until(self, condition, log="journalctl --lines=40"):
        """Return the output of a command, once it succeeds."""
        return self.shell(f"""until output=$({condition} 2>&1); do
            ((SECONDS < {PATIENCE})) || {{ echo "$output"; {log}; exit 1; }}; sleep 3; done
            printf %s "$output" """)

    @cached_property
    def store_url(self):
        self.shell("systemd-run -p RuntimeDirectory=store --working-directory=/run/store "
                   f"python3 {PROGRAMS}/push_box.py")
        return self.wait_until("grep . /run/store/url")

    def services(self, are_enough, log):
        """Return the series by service that are pushed from now until `are_enough` holds of them.
        They are read here, which under emulation would take longer than all else."""
        folder = Path(tempfile.mkdtemp(dir=self.guest.shared))
        services, deadline = {}, time.monotonic() + PATIENCE
        self.shell("rm -f /run/store/*.push")
        with Store("pyroscope") as store:
            while not are_enough(services):
                assert time.monotonic() < deadline, f"only {sorted(services)}\n{self.shell(log)}"
                self.wait_until("ls /run/store/*.push", log)
                self.shell(f"mv /run/store/*.push {folder}")
                for path in folder.iterdir():
                    assert not store.read(Request(*pickle.loads(path.read_bytes()),
                                                  time.monotonic()))
                    path.unlink()
                while store.accepted:
                    push = store.accepted.pop()
                    services.setdefault(push.labels["service_name"], []).append(push)
        return services

    def start_podman(self):
        """Start containers of user 1234: plain, fleeting, rootless, and Quadlet's systemd-web."""
        self.write("/etc/containers/systemd/web.container", QUADLET)
        self.shell(f"""
            for image in {self._images}; do podman load --quiet --input $image; done
            podman run --detach --network=none --user=1234 --name=plain {SQUEEZE}
            podman run --detach --network=none --user=1234 --name=fleeting --rm {SQUEEZE}
            systemctl daemon-reload; systemctl start web
            useradd --create-home --uid 1000 user; loginctl enable-linger user
            systemctl start user@1000
            as_user="systemd-run --machine=user@ --user --wait --pipe -p KillMode=process"
            cat {self._python} | $as_user podman load --quiet
            $as_user podman run --detach --network=none --user=1234 --name=rootless {SQUEEZE}""")

    def _start_containerd(self):
        self.write("/etc/containerd/config.toml", CONTAINERD)
        self.shell("systemctl start containerd")

    def start_docker(self):
        """Start the container `docked`, of user 1234."""
        self._start_containerd()
        self.write("/etc/docker/daemon.json", json.dumps(DOCKER))
        self.shell(f"""systemctl start docker
            for image in {self._images}; do docker load --quiet --input $image; done
            docker run --detach --network=none --user=1234 --name=docked {SQUEEZE}""")

    def start_kubelet(self):
        """It has no API server, and runs the pods that start_pod() gives it."""
        self._start_containerd()
        self.write("/etc/kubelet.json", json.dumps(KUBELET))
        self.shell(f"""for image in {self._images}; do ctr -n k8s.io images import $image; done
            mkdir /etc/pods
            systemd-run --unit=kubelet /host{conda_prefix("vm-kubernetes")}/bin/kubelet \\
                --config=/etc/kubelet.json --hostname-override=node1""")

    def start_pod(self, namespace, name, spec):
        """The guest has no network for pods, and its images are never pulled."""
        containers = [each | {"imagePullPolicy": "Never"} for each in spec["containers"]]
        self.write(f"/etc/pods/{name}.json", json.dumps({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name},
            "spec": spec | {"hostNetwork": True, "containers": containers}}))
