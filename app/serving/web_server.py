"""The web server of `clearcohort serve`: gunicorn, or waitress on Windows, where it cannot run."""

import os
import socket
import sys

from app.engine.errors import InputError
from app.serving.exposure import refuse_plain_http
from app.settings import load_settings


def serve(host: str, port: int) -> None:
    refuse_plain_http(host, load_settings())
    _refuse_taken_port(host, port)
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    if os.name == "nt":
        _serve_with_waitress(authority)
    else:
        _serve_with_gunicorn(authority)


def _refuse_taken_port(host: str, port: int) -> None:
    """gunicorn would try for five seconds, and then log less plainly."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(f"{reason}: {host}, port {port}. Try another --port or --host.") from error


def _serve_with_gunicorn(authority: str) -> None:
    from gunicorn.app.wsgiapp import run

    config = "python:app.serving.gunicorn_config"
    sys.argv = ["gunicorn", "--config", config, "--bind", authority, "app.factory:create_app()"]
    run()


def _serve_with_waitress(authority: str) -> None:
    from app.serving.process import prepare_process

    settings = load_settings()
    prepare_process(settings)

    import waitress

    from app.factory import create_app
    from app.serving.companions import start_companions
    from app.serving.greeting import greet
    from app.serving.warm_up import preload

    app = create_app(settings)
    stop_companions = start_companions()
    try:
        preload()
        greet(app, f"http://{authority}")
        # waitress buffers whole requests and answers, so a slow client holds only its connection.
        waitress.serve(
            app,
            listen=authority,
            threads=8,
            clear_untrusted_proxy_headers=False,
            connection_limit=400,
            channel_timeout=settings.client_timeout_seconds,
            cleanup_interval=1,
        )
    finally:
        stop_companions()
