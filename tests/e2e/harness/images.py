"""Container images, made without a registry or an engine: buildah runs each step in a chroot."""
import resource
import subprocess

from harness.roots import debian_root
from harness.tools import ROOT

CONTAINERFILE = ROOT / "packaging/container/Containerfile"
# buildah runs itself again with an empty environment, so its libraries must be in the usual place.
WITH_ROOT = 'mount -t overlay -o "lowerdir=/usr:$0/usr" usr /usr; exec "$@"'


class Buildah:
    """Keeps its images in `directory`."""

    def __init__(self, directory):
        self._root, self._directory = debian_root("buildah"), directory
        self._policy = f"--signature-policy={self._root}/etc/containers/policy.json"

    def _run(self, *arguments):
        return subprocess.check_output([
            "unshare", "--mount", "--pid", "--kill-child", "--mount-proc",
            "sh", "-ec", WITH_ROOT, self._root, "buildah", "--storage-driver=vfs",
            f"--root={self._directory}/images", f"--runroot={self._directory}/run", *arguments,
        ], text=True).strip()

    def _import_root(self, root, name, *settings):
        container = self._run("from", self._policy, "scratch")
        self._run("add", "--quiet", container, debian_root(root), "/")
        if settings:
            self._run("config", *settings, container)
        self._run("commit", self._policy, "--quiet", "--rm", container, name)

    def _save(self, name):
        archive = self._directory / f"{name}.tar"
        self._run("push", self._policy, "--quiet", name,
                  f"docker-archive:{archive}:localhost/{name}:latest")
        return archive

    def python(self):
        """Return the archive of localhost/python: Debian 11's. It sleeps, as a pod's sandbox."""
        self._import_root("debian-11", "python", "--cmd=sleep infinity", "--env=PATH=/usr/bin:/bin")
        return self._save("python")

    def stacktap(self):
        """Return that of localhost/stacktap. It takes minutes, and Debian's mirror."""
        self._import_root("debian-12-base", "debian:12-slim")
        # buildah would raise these, for which it may lack the right.
        limits = [f"--ulimit={name}={hard}:{hard}" for name, (_, hard) in (
            ("nofile", resource.getrlimit(resource.RLIMIT_NOFILE)),
            ("nproc", resource.getrlimit(resource.RLIMIT_NPROC)))]
        self._run("build", self._policy, "--isolation=chroot", "--pull=never", *limits,
                  "--file", CONTAINERFILE, "--tag=stacktap", ROOT)
        self._run("rmi", "debian:12-slim")
        return self._save("stacktap")
