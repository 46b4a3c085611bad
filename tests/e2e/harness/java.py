"""The JDKs, and the Java programs of the tests."""
import re
import subprocess
import zipfile
from pathlib import Path

from harness.tools import PROGRAMS, conda_prefix

JDK_VERSIONS = (8, 11, 17, 21, 25)
JAVA_PROGRAMS = PROGRAMS / "java"


def jdk_home(version):
    prefix = conda_prefix("jdk" if version == JDK_VERSIONS[-1] else f"jdk-{version}")
    return prefix if version == 8 else prefix / "lib/jvm"


def java(version):
    return jdk_home(version) / "bin/java"


def jni_flags():
    """Return what gcc needs to build a library that any of the JDKs can load."""
    include = jdk_home(8) / "include"
    return "-shared", "-fPIC", "-isystem", str(include), "-isystem", str(include / "linux")


def compile_programs(directory):
    subprocess.run([jdk_home(8) / "bin/javac", "-encoding", "UTF-8", "-d", directory,
                    *JAVA_PROGRAMS.rglob("*.java")], check=True)


def library_sources(directory):
    """Return a folder of sources that every JDK can compile: the copy of ASM in JDK 8.

    They are moved to another package, which keeps them out of the JDK's modules.
    """
    folder = directory / "sources"
    folder.mkdir()
    with zipfile.ZipFile(jdk_home(8) / "src.zip") as archive:
        for name in archive.namelist():
            if re.fullmatch(r"jdk/internal/org/objectweb/asm/\w+\.java", name):
                text = archive.read(name).replace(b"jdk.internal.org.objectweb.asm", b"asm")
                (folder / Path(name).name).write_bytes(text)
    return folder
