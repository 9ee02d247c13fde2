from urllib.parse import urlsplit

import psutil

from tests.support.mosquitto import running_mosquitto
from tests.support.server import running_server, wait_for


def test_the_listener_is_replaced_when_killed_and_no_companion_holds_the_servers_port(tmp_path):
    with (
        running_mosquitto(tmp_path / "broker", []) as mosquitto,
        running_server(tmp_path, web_processes=1, **mosquitto.settings) as server,
    ):

        def companions():
            wanted = ("worker", "listener")
            children = psutil.Process(server.process.pid).children()
            return {each.name(): each for each in children if each.name() in wanted}

        wait_for(lambda: "Listening to" in server.log.read_text(), 120)
        companions()["listener"].kill()
        wait_for(lambda: server.log.read_text().count("Listening to") == 2, 120)
        running, port = companions(), urlsplit(server.url).port
        assert len(running) == 2
        for each in running.values():
            assert port not in [connection.laddr.port for connection in each.net_connections()]
    assert not any(each.is_running() for each in running.values())
