"""Code is recognised however its file is laid out, and wherever it has been put."""
import io
import shutil
import struct
import tarfile
import zipfile

import pytest

from harness import dumps
from harness.builds import build_of
from harness.caps import capped
from harness.naming import address_of
from harness.processes import wait_for_cpu
from harness.tools import DEBIAN_PYTHON, PROGRAMS
from harness.watching import start_watch

PAGE = 4096


@pytest.fixture
def library(compiled):
    return compiled("naming/plugin.c", "-shared", "-fPIC", "-DNAME=hidden")


def record(stacktap, process, *arguments):
    return stacktap.record_while_running([process.pid], "-p", process.pid, *arguments, cpu=0.2)


def is_whole(sample):
    return sample.has("main", "run", "hidden") and not sample.names("marker")


def without_sections(file, folder):
    """What sstrip leaves of the header: no table, no count and no index of the names."""
    contents = bytearray(file.read_bytes())
    contents[0x28:0x30], contents[0x3c:0x40] = bytes(8), bytes(4)
    copy = folder / file.name
    copy.write_bytes(contents)
    copy.chmod(0o755)
    return copy


def test_an_interpreter_without_section_headers(stacktap, target, python, tmp_path):
    build = build_of(python)
    copy = without_sections(build.file, tmp_path)
    settings = [f"PYTHONHOME={python.resolve().parents[1]}", f"LD_PRELOAD={copy}"]
    is_program = build.file == python.resolve()
    process = target("env", *settings[:1 if is_program else 2], copy if is_program else python,
                     PROGRAMS / "spin.py")
    profile = record(stacktap, process)
    profile.assert_share(0.95, lambda sample: sample.has("outer", "middle", "inner")
                         and not sample.names("marker"))
    assert "warning" not in profile.stderr and "damaged" not in profile.stderr


@pytest.mark.slow
@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_exports_without_section_headers(stacktap, compiled, target, tmp_path, style):
    built = compiled("naming/plugin.c", "-shared", "-fPIC", "-DNAME=hidden",
                     f"-Wl,--hash-style={style}")
    host = target(compiled("naming/host.c"))
    print(without_sections(built, tmp_path), file=host.stdin, flush=True)
    unnamed = f"plugin+{address_of(built, 'hidden'):#x}"
    record(stacktap, host).assert_share(0.95, lambda sample: sample.has("main", "run", unnamed))


@pytest.mark.slow
def test_a_flood_of_program_headers(stacktap, target, library, tmp_path):
    count = 60000
    header = bytearray(without_sections(library, tmp_path).read_bytes()[:64])
    header[0x38:0x3a] = struct.pack("H", count)
    empty_code = struct.pack("2I6Q", 1, 5, 0, PAGE, 0, 0, 1, 1)
    (tmp_path / "flood").write_bytes(header + count * empty_code)
    process = target(DEBIAN_PYTHON, "-c", "import mmap; file = open('flood');"
                     "code = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_EXEC); input('ready\\n')")
    assert "<module>" in stacktap.run("dump", process.pid, under=capped(cpu_seconds=5)).stdout


def in_zip(contents):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("first", bytes(2 * PAGE - 2 * zipfile.sizeFileHeader - len("firstlib")))
        archive.writestr("lib", contents)
    return stream.getvalue()


def in_tar(contents):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, data in ("first", bytes(PAGE - 2 * tarfile.BLOCKSIZE)), ("lib", contents):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return stream.getvalue()


def after_another(contents):
    other = contents.replace(b"hidden", b"rival_")
    return other + bytes(-len(other) % PAGE) + contents


@pytest.mark.quick("in_zip")
@pytest.mark.parametrize("pack", [in_zip, in_tar, after_another])
def test_an_image_inside_another_file(stacktap, compiled, target, library, tmp_path, pack):
    contents = library.read_bytes()
    bundle = tmp_path / "bundle"
    bundle.write_bytes(pack(contents))
    process = target(compiled("naming/placer.c"), "inside", bundle,
                     bundle.read_bytes().index(contents), address_of(library, "run"))
    record(stacktap, process).assert_share(0.95, is_whole)


def move_code(process):
    print(file=process.stdin, flush=True)
    assert process.read_line() == "ready"


@pytest.mark.quick("before-bfd")
@pytest.mark.parametrize("linker", ["bfd", "mold", "bfd,-z,noseparate-code"])
@pytest.mark.parametrize("when", ["before", "during"])
def test_code_that_was_moved_to_anonymous_memory(stacktap, compiled, target, when, linker):
    name, *options = linker.split(",")
    library = compiled("naming/plugin.c", "-shared", "-fPIC", "-DNAME=hidden", f"-fuse-ld={name}",
                       *options)
    process = target(compiled("naming/placer.c"), "copied", library, "whole")
    if when == "before":
        move_code(process)
    recording = stacktap.start_recording("-p", process.pid)
    if when == "during":
        move_code(process)
    wait_for_cpu(process.pid, 0.2)
    recording.terminate()
    stacktap.finish_recording(recording).assert_share(0.95, is_whole)


@pytest.mark.slow
def test_other_code_at_a_files_address_gets_none_of_its_names(stacktap, compiled, target, library):
    process = target(compiled("naming/placer.c"), "copied", library, "other")
    recording = stacktap.start_recording("-p", process.pid)
    move_code(process)
    wait_for_cpu(process.pid, 0.2)
    recording.terminate()
    for profile in stacktap.finish_recording(recording), record(stacktap, process):
        profile.assert_share(1, lambda sample: not sample.has("run"))


@pytest.mark.slow
def test_watch_says_that_moved_code_takes_no_probe(stacktap, compiled, target, library):
    process = target(compiled("naming/placer.c"), "copied", library, "whole")
    move_code(process)
    watch = start_watch(stacktap, process, "--on", "call:hidden")
    watch.terminate()
    assert "could not watch plugin, which has its code moved" in watch.finish().stderr


@pytest.mark.full
def test_node_with_its_code_in_huge_pages(stacktap, target):
    process = target(shutil.which("node"), "--use-largepages=silent", "-e",
                     "require('fs').writeSync(1, 'ready\\n'); setInterval(() => {}, 1e6)")
    dumps.wait_until_still(process.pid)
    [listed] = dumps.dump(stacktap, process.pid, "--frames", "all")
    assert "uv_run" in dumps.names(listed["threads"][0], "native")


def test_generated_code_in_a_file_is_not_damage(stacktap, compiled, target):
    process = target(compiled("naming/placer.c"), "shared")
    profile = record(stacktap, process)
    profile.assert_share(0.95, lambda sample: sample.has("main", "[JIT code]"))
    assert "damaged" not in profile.stderr and "warning" not in profile.stderr
    assert "warn" not in stacktap.run("doctor", process.pid).stdout.partition("process")[2]
