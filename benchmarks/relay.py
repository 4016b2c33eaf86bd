"""`python -m benchmarks.relay`."""

import click

from benchmarks.overhead import measure_overhead
from benchmarks.real_output import measure_real_output
from benchmarks.report import Report, run
from thinktap.commands.options import json_option


@click.command()
@click.option("--repeats", type=click.IntRange(min=1), default=3, show_default=True, help="Repetitions.")
@click.option("--skip-real", is_flag=True, help="Leave out the real llama-server, and the size target with it.")
@json_option
def main(repeats: int, skip_real: bool, as_json: bool) -> None:
    """Measure what relaying and recording cost. Exits with 1 if a target is missed, and 2 if the run broke."""

    def measure(report: Report) -> None:
        measure_overhead(report, repeats)
        if skip_real:
            report.notes.append("The real server was skipped, so the stored size was not checked.")
        else:
            measure_real_output(report, repeats)

    run(measure, as_json)


if __name__ == "__main__":
    main()
