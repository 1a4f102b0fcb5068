"""Calls to the manager's HTTP port, as a browser or a script makes them."""

import http.client
import json
import socket
import ssl
import struct
from collections import namedtuple

from clusters import hydractl, listing
from support import DEADLINE_SECONDS

Answer = namedtuple("Answer", "code body headers")
END_OF_STREAM = 2


class Web:
    """Makes all its calls on one connection, for as long as the manager keeps that open."""

    def __init__(self, secure=True):
        self.address = listing("status")["httpAddress"]
        self.trust = secure and ssl.create_default_context(cadata=hydractl("authority").stdout)
        self.connection = http.client.HTTPConnection(self.address, timeout=DEADLINE_SECONDS)

    def post(self, method, content_type, body, headers):
        if not self.connection.sock:
            link = socket.create_connection((self.connection.host, self.connection.port),
                                            DEADLINE_SECONDS)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connection.sock = (self.trust.wrap_socket(link, server_hostname="hydra-manager")
                                    if self.trust else link)
        path = method if "." in method else f"hydra.v1.{method}"
        self.connection.request("POST", f"/{path}", body, {"Content-Type": content_type, **headers})
        return self.connection.getresponse()

    def call(self, method, request=None, headers=None):
        """A unary call. The answer's code is "ok", or Connect's name for the error."""
        response = self.post(method, "application/json", json.dumps(request or {}), headers or {})
        body = response.read()
        body = json.loads(body) if body.startswith(b"{") else {"message": body.decode()}
        code = "ok" if response.status == 200 else body.get("code", str(response.status))
        return Answer(code, body, response.headers)

    def open_stream(self, method, request=None, headers=None):
        """Yields each reply as an Answer, and last of all the stream's end."""
        body = json.dumps(request or {}).encode()
        response = self.post(method, "application/connect+json",
                             struct.pack(">BI", 0, len(body)) + body, headers or {})
        assert response.status == 200, response.read()
        flags = 0
        while flags != END_OF_STREAM:
            flags, size = struct.unpack(">BI", response.read(5))
            message = json.loads(response.read(size))
            error = message.get("error") if flags == END_OF_STREAM else None
            yield Answer(error["code"] if error else "ok", error or message, response.headers)

    def log_in(self, **request):
        """Returns the headers that a browser sends from then on."""
        answer = self.call("Sessions/Login", {**request, "forBrowser": True})
        assert answer.code == "ok", answer.body
        return {"Cookie": answer.headers["Set-Cookie"].split(";")[0],
                "Hydra-Csrf-Token": answer.body["csrfToken"]}

    def close(self):
        self.connection.close()
