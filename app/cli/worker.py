import click

from app.cli.installation import data_dir_option, existing_settings


@click.command(epilog="\b\nExample:\n  clearcohort worker --data-dir /var/lib/clearcohort")
@click.option("--parent", type=int, hidden=True)
@data_dir_option
def worker(parent: int | None) -> None:
    """Run background jobs. `serve` starts one worker; this adds another."""
    from app.serving.process import prepare_process
    from app.serving.supervisor import stop_signal
    from app.settings import load_settings

    settings = load_settings() if parent else existing_settings(may_be_new=True)
    prepare_process(settings)

    from app.factory import create_app
    from app.jobs.worker import Worker
    from app.serving.warm_up import compile_loops, preload

    stop = stop_signal(parent)
    preload()
    Worker(create_app, settings, compile_loops).run(stop)
