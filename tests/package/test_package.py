"""What a packager does: make a tarball, or clone; then build, install elsewhere, and run the main job."""
import os
import shutil
import subprocess
import sys

import pytest

from harness.base import ROOT, clean_environment

QUICK = "CFLAGS=-O0"


def sh(*words, cwd, **env):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True,
                          env=clean_environment(MAKEFLAGS=f"-j{os.cpu_count()}", **env))
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def from_tarball(folder):
    shutil.copytree(ROOT, folder / "tree", symlinks=True, ignore=shutil.ignore_patterns(".git", ".tools", "build"))
    sh("sh", "-c", f"autoreconf -i && ./configure && make distcheck DISTCHECK_CONFIGURE_FLAGS={QUICK}",
       cwd=folder / "tree")
    tarball, = (folder / "tree").glob("grapnel-*.tar.gz")
    sh("tar", "xf", tarball, cwd=folder)
    return folder / tarball.name.removesuffix(".tar.gz")


def from_clone(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    (folder / "gitconfig").write_text("[safe]\ndirectory = *\n")
    sh("git", "clone", ROOT.as_uri(), "clone", cwd=folder, GIT_CONFIG_GLOBAL=folder / "gitconfig")
    sh("autoreconf", "-i", cwd=folder / "clone")
    return folder / "clone"


@pytest.mark.parametrize("fetch", [from_tarball, from_clone])
def test_an_installed_grapnel_does_the_main_job(tmp_path, fetch):
    (tmp_path / "work").mkdir()
    source, prefix = fetch(tmp_path / "work"), tmp_path / "prefix"
    sh("sh", "-c", f"./configure --prefix={prefix} {QUICK} && make install", cwd=source)
    shutil.rmtree(tmp_path / "work")

    page = sh("groff", "-man", "-Tascii", "-P-cbou", "-ww", prefix / "share/man/man1/grapnel.1", cwd=prefix)
    assert "--tls-secret NAMESPACE/NAME" in page.stdout and not page.stderr
    assert (prefix / "share/bash-completion/completions/grapnel").is_file()
    assert (prefix / "share/doc/grapnel/deploy/nginx/grapnel.conf").is_file()
    shown = sh(sys.executable, ROOT / "tests/demo.py", cwd=prefix, PYTHONPATH=ROOT / "tests",
               GRAPNEL_BINARY=prefix / "bin/grapnel").stdout
    assert "example.com/team=platform" in shown and "anuwcsample01" in shown
