"""grapnel behind real web servers, configured by the files in deploy/.

Only their port and their paths are changed, so that they stay on loopback and in a test's folder."""
import shutil
from pathlib import Path

from .base import BINARY, ROOT, Process
from .client import Client
from .grapnel import Daemon


def shipped(name, changes):
    text = (ROOT / "deploy" / name).read_text()
    for old, new in changes.items():
        assert old in text, f"{name} has no {old}"
        text = text.replace(old, str(new))
    return text


class WebServer(Process):
    def __init__(self, argv, folder, url):
        super().__init__(argv, folder / "web.log")
        self.url, self.ca = url, folder / "tls/ca.crt"
        self.client = Client(url, self.ca)
        self.wait_for(lambda: self.client.send("GET", "/healthz"), timeout=30)

    def caller(self, token=None, certificate=None):
        return Client(self.url, self.ca, token, certificate)


def nginx(folder, port):
    """folder stands for both /etc/grapnel and /run/grapnel."""
    site = shipped("nginx/grapnel.conf",
                   {"listen 8443": f"listen 127.0.0.1:{port}", "/etc/grapnel": folder, "/run/grapnel": folder})
    scratch = "".join(f"{kind}_temp_path {folder}/nginx-{kind};"
                      for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{ {scratch}\n{site} }}")
    return WebServer(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], folder, f"https://127.0.0.1:{port}")


def lighttpd(folder, port, config, kubeconfig):
    (folder / "tls/chain.crt").write_text((folder / "tls/tls.crt").read_text() + (folder / "tls/ca.crt").read_text())
    (folder / "lighttpd.conf").write_text(shipped("lighttpd/grapnel.conf", {
        "server.port = 8443": f'server.port = {port}\nserver.bind = "127.0.0.1"', "/usr/local/bin/grapnel": BINARY,
        "/etc/grapnel/config": config, "/etc/grapnel/kubeconfig": kubeconfig, "/etc/grapnel": folder}))
    modules = Path(shutil.which("lighttpd")).resolve().parents[1] / "lib/lighttpd"
    return WebServer(["lighttpd", "-D", "-m", modules, "-f", folder / "lighttpd.conf"], folder,
                     f"https://127.0.0.1:{port}/grapnel")


def responder(folder, config, *flags):
    return Daemon([BINARY, "serve", "-c", config, "--fastcgi", folder / "fastcgi.sock", "--drain-delay=0", *flags],
                  folder).wait_until_ready()
