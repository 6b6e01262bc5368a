"""What a packager does: make a tarball, or clone; then build, install elsewhere, and run the main job."""
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from harness.base import ROOT, clean_environment
from harness.grapnel import handler
from harness.reviews import widget

QUICK = "CFLAGS=-O0"


def sh(*words, cwd, **env):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True,
                          env=clean_environment(MAKEFLAGS=f"-j{os.cpu_count()}", **env))
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


@pytest.fixture(autouse=True)
def compiler_cache(monkeypatch, tmp_path_factory):
    """These tests compile the same sources with the same flags several times. Each run starts with an empty cache."""
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path_factory.getbasetemp() / "ccache"))
    monkeypatch.setenv("PATH", "/usr/lib/ccache", prepend=os.pathsep)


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
    assert (prefix / "share/zsh/site-functions/_grapnel").read_text().startswith("#compdef grapnel")
    assert "complete -c grapnel" in (prefix / "share/fish/vendor_completions.d/grapnel.fish").read_text()
    assert f"ExecStart={prefix}/bin/grapnel serve" in (prefix / "lib/systemd/system/grapnel.service").read_text()
    assert (prefix / "share/doc/grapnel/deploy/nginx/grapnel.conf").is_file()
    shown = sh(sys.executable, ROOT / "tests/demo.py", cwd=prefix, PYTHONPATH=ROOT / "tests",
               GRAPNEL_BINARY=prefix / "bin/grapnel").stdout
    assert "example.com/team=platform" in shown and "anuwcsample01" in shown


def test_a_handler_is_added_as_the_manual_says(tmp_path):
    source = from_clone(tmp_path)
    manual = (ROOT / "docs/internals/extending.md").read_text()
    path, code = re.search(r"```c\n/\* (\S+) \*/\n(.*?)```", manual, re.S).groups()
    (source / path).parent.mkdir()
    (source / path).write_text(code)
    declaration = "extern const struct gr_handler gr_widget_handler;\n"
    for file, old, added in [("src/handlers/table.c", "gr_cnr_handler;\n", declaration),
                             ("src/handlers/table.c", "gr_handlers[] = {", "&gr_widget_handler,"),
                             ("Makefile.am", "src/handlers/table.c ", f"{path} ")]:
        (source / file).write_text((source / file).read_text().replace(old, old + added))
    sh("sh", "-c", f"./configure {QUICK} && make", cwd=source)

    (tmp_path / "on.json").write_text(json.dumps(handler("widget", reconcile=True)))
    for spec, shown in ({}, "spec.size: Required value"), ({"size": 1}, "example.com/seen"):
        (tmp_path / "widget.json").write_text(json.dumps(widget(spec=spec)))
        tried = subprocess.run([source / "grapnel", "try", "-c", "on.json", "widget.json"], cwd=tmp_path,
                               capture_output=True, text=True, env=clean_environment())
        assert shown in tried.stdout and tried.returncode == (0 if spec else 1), tried
