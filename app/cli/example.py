"""`clearcohort example`."""

import sys

import click

EXAMPLES = """\b
Examples:
  clearcohort example > patients.csv
  clearcohort example --trial > trial.zip
"""


@click.command(epilog=EXAMPLES)
@click.option("--trial", is_flag=True, help="A trial with sites, visits and a codebook, as a ZIP.")
def example(trial: bool) -> None:
    """Print a synthetic cohort with a few mistakes, as CSV."""
    from app.engine.tables.example import example_csv
    from app.engine.tables.example_trial import trial_zip

    sys.stdout.buffer.write(trial_zip() if trial else example_csv())
