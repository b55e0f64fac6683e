"""A real Dovecot 2.3 on loopback. It runs as an ordinary user, who is `nobody` when the tests are root."""

import grp
import os
import pwd
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import trustme
from imapclient import IMAPClient

from henshin_cli.local.servers import free_port
from tests.support.harness import installed

PASSWORD = "s3cret/pass#word"

CONFIG = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = 127.0.0.1
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
first_valid_gid = 0
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = sdbox:~/mail
mail_fsync = never
mail_max_userip_connections = 100
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {root}/oauth2.conf
}}
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = {root}/passwd
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/home/%n allow_all_users=yes
}}
namespace inbox {{
  inbox = yes
  mailbox "送信済み" {{
    special_use = \\Sent
    auto = create
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Authority:
    """A private certificate authority, and a certificate for 127.0.0.1."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.file = str(folder / "ca.pem")
        authority.cert_pem.write_to_path(self.file)
        self.certificate = authority.issue_cert("127.0.0.1")
        self.server_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.certificate.configure_cert(self.server_context)


class Dovecot:
    def __init__(self, authority, oauth):
        self._program = installed("dovecot")
        self._owner = owner = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        # Not pytest's folder: its path is too long for a socket, and only its owner may enter it.
        self.root = root = Path(tempfile.mkdtemp(prefix="dovecot-", dir="/tmp"))
        self.plain_port, self.tls_port = free_port(), free_port()
        self._users = [f"user{secrets.token_hex(4)}@example.com" for _ in range(100)]
        (root / "passwd").write_text("".join(f"{user}:{{PLAIN}}{PASSWORD}\n" for user in self._users))
        authority.certificate.private_key_and_cert_chain_pem.write_to_path(root / "server.pem")
        (root / "oauth2.conf").write_text(
            f"introspection_mode = post\nintrospection_url = {oauth.url}/introspect\n"
            "username_attribute = email\nactive_attribute = active\nactive_value = true\n"
        )
        names = {"user": owner.pw_name, "group": grp.getgrgid(owner.pw_gid).gr_name}
        ports = {"plain_port": self.plain_port, "tls_port": self.tls_port}
        (root / "dovecot.conf").write_text(
            CONFIG.format(root=root, uid=owner.pw_uid, gid=owner.pw_gid, **names, **ports)
        )
        for path in (root, *root.iterdir()):
            os.chown(path, owner.pw_uid, owner.pw_gid)

    def __enter__(self):
        owner = self._owner
        drop = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}
        self._process = subprocess.Popen(
            [self._program, "-F", "-c", self.root / "dovecot.conf"], cwd=self.root, **drop
        )
        give_up = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < give_up:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.plain_port)):
                return self
            time.sleep(0.05)
        self.__exit__()
        raise AssertionError("Dovecot did not start")

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.root, ignore_errors=True)

    def account(self):
        return Account(self, self._users.pop())


class Account:
    """An empty mailbox, and a colleague's mail client on it."""

    SENT = "送信済み"

    def __init__(self, dovecot, user):
        self.dovecot, self.user = dovecot, user

    def url(self, rest="", *, scheme="imaps", password=PASSWORD, port=None):
        port = port or (self.dovecot.tls_port if scheme == "imaps" else self.dovecot.plain_port)
        login = f"{self.user}:{quote(password, safe='')}" if password else self.user
        return f"{scheme}://{login}@127.0.0.1:{port}{rest}"

    @contextmanager
    def client(self):
        with IMAPClient("127.0.0.1", self.dovecot.plain_port, ssl=False, timeout=60) as client:
            client.login(self.user, PASSWORD)
            yield client

    def add(self, *mails, folder="INBOX", at=None):
        with self.client() as client:
            for raw in mails:
                client.append(folder, raw, msg_time=at)

    def mails(self, folder="INBOX"):
        """Each mail's bytes and lasting flags, oldest first."""
        with self.client() as client:
            client.select_folder(folder, readonly=True)
            found = client.fetch(client.search(), ["BODY.PEEK[]", "FLAGS"]).values()
        return [(one[b"BODY[]"], set(one[b"FLAGS"]) - {rb"\Recent"}) for one in found]
