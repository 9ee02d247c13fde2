"""The `clearcohort` command. Each command loads its libraries when it runs, so help is instant."""

from importlib import import_module
from typing import Any

import click

from app.engine.errors import InputError
from app.engine.threads import use_one_thread

# Each is the module `app.cli.<name>`, with a click command of the same name.
COMMANDS = (
    "serve",
    "example",
    "read",
    "check",
    "repair",
    "predict",
    "study",
    "device",
    "listen",
    "user",
    "worker",
    "backup",
    "restore",
)


class UnusableInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        use_one_thread()  # The products are small, and an idle thread spins between them.
        command: click.Command = getattr(import_module(f"app.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise UnusableInput(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone.
        except OSError as error:
            place = f": {error.filename}" if error.filename else ""
            raise UnusableInput(f"{error.strerror or error}{place}") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="clearcohort")
def main() -> None:
    """Find the wrong cells in patient tables, review them, and predict from them."""
