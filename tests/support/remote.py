"""People who use a real server over HTTP, with the same verbs as those of `Clinic`."""

import http.client
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import psutil
from werkzeug import Request, Response
from werkzeug.test import Client

from app.access import Role
from app.db import db
from app.factory import create_app
from app.settings import Settings
from tests.support.clinic import Clinic, Page, Visitor
from tests.support.server import running_server, wait_for

# What a browser sees when the server dies under it.
CUT_OFF = (OSError, http.client.HTTPException)


class RemoteVisitor(Visitor):
    _waits = threading.local()

    def __init__(self, user, client):
        self.clinic, self.user, self.client = self, user, client

    def run_jobs(self):
        """The server's worker does."""

    @contextmanager
    def not_waiting(self):
        """In this thread, stay on a job's page."""
        self._waits.off = True
        yield
        del self._waits.off

    def _arrive(self, response, status):
        if hasattr(self._waits, "off"):
            return Page(self, response)
        deadline = time.monotonic() + 300
        while response.status_code == 200 and "data-progress-url" in _html(response):
            assert time.monotonic() < deadline, "The job never ended"
            time.sleep(0.2)
            response = self.client.get(response.request.path, follow_redirects=True)
        return super()._arrive(response, status)


class RemoteClinic(Clinic):
    """`app` is a second door onto the server's database, for setting up and for looking."""

    def __init__(self, folder, **settings):
        self._folder, self._settings, self._stack = folder, settings, ExitStack()
        self.settings = Settings(data_dir=str(folder / "data"), **settings)
        super().__init__(create_app(self.settings))
        self.start()

    def start(self):
        self._stack.close()
        self.server = self._stack.enter_context(running_server(self._folder, **self._settings))

    def close(self):
        self._stack.close()
        with self.context():
            db.engine.dispose()

    def person(self, name="nurse", role=Role.STAFF):
        local = super().person(name, role)
        visitor = visitor_at(lambda: self.server.url, local.user)
        visitor.client.set_cookie("clearcohort", local.client.get_cookie("clearcohort").value)
        return visitor

    def processes(self):
        master = psutil.Process(self.server.process.pid)
        return [master, *master.children(recursive=True)]

    def worker(self):
        def find():
            return next((p for p in self.processes()[0].children() if _is_worker(p)), None)

        return wait_for(find, what="a worker")

    def web_processes(self):
        return [each for each in self.processes()[0].children() if not _is_worker(each)]


def visitor_at(url, user=None):
    """`url` is a function, since a restarted server has another port."""

    @Request.application
    def forward(request):
        with closing(http.client.HTTPConnection(urlsplit(url()).netloc, timeout=120)) as connection:
            headers = dict(request.headers)
            connection.request(request.method, request.full_path, request.get_data(), headers)
            reply = connection.getresponse()
            return Response(reply.read(), reply.status, reply.getheaders())

    return RemoteVisitor(user, Client(forward))


def _html(response):
    return response.text if response.mimetype == "text/html" else ""


def _is_worker(process):
    try:
        return process.name() == "worker"
    except psutil.Error:
        return False
