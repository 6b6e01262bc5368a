"""The manual's examples run, its command lines are real, and its links lead somewhere.

A `yaml` block that starts with a comment such as `# rules.yaml` is saved under that name. In a `console` block, each
line after a `$ ` is run, and must print what follows it. An `sh` block needs a cluster or root, so only its flags are
checked.
"""
import os
import re
import subprocess

import pytest

from harness.base import BINARY, ROOT, clean_environment
from harness.grapnel import run

PAGES = [ROOT / "README.md", ROOT / "certs/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def transcripts(page):
    """Each command, with what it should print."""
    return [step for block in blocks(page, "console")
            for step in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)]


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


@each_page
def test_the_examples_load_with_no_unshown_warning_and_print_what_is_shown(page, tmp_path):
    for number, block in enumerate(blocks(page, "yaml")):
        named = re.match(r"# (\S+\.yaml)\n", block)
        path = tmp_path / (named[1] if named else f"example-{number}.yaml")
        path.write_text(block)
        if re.search(r"^kind: (Rule|Handler)$", block, re.M):
            missing_here = f"{path}:4: warning: the OCI credentials are unusable: /etc/oci/config: No such file"
            said = run("check", "-c", path).stderr.replace(f"{missing_here} or directory\n", "")
            for line in said.replace(f"{tmp_path}/", "").splitlines():
                assert line in page.read_text() or re.search(r": note: .* metadata is checked", line)

    environment = clean_environment(PATH=f"{os.path.dirname(BINARY)}:/usr/bin:/bin")
    for command, shown in transcripts(page):
        done = subprocess.run(["bash", "-c", command], cwd=tmp_path, env=environment, text=True, timeout=60,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert done.stdout == shown, command


def test_the_tutorial_is_among_them():
    shown = "".join(output for _, output in transcripts(ROOT / "docs/start/tutorial.md"))
    assert "+     example.com/made-by: ada" in shown and shown.endswith("1 passed, 0 failed\n")


@each_page
def test_the_command_lines_use_flags_that_exist(page):
    for command, words in re.findall(r"(?:^|-- )grapnel (\w+)([^|#&\n]*)", "".join(blocks(page, "sh")), re.M):
        known = re.findall(r"--?[\w-]+", run(command, "--help").stdout)
        assert [flag for flag in re.findall(r" (--?[\w-]+)", words) if flag not in known] == []


@each_page
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
