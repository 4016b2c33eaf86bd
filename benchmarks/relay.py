"""`python -m benchmarks.relay`."""

import click

from benchmarks.overhead import measure_overhead
from benchmarks.real_output import measure_real_output
from benchmarks.report import Report, run
from thinktap.commands.options import json_option


@click.command()
@click.option("--repeats", type=click.IntRange(min=1), help="Repetitions.  [default: 3, or 1 with --quick]")
@click.option("--quick", is_flag=True, help="Only thinktap and the floor, on the synthetic server.")
@click.option("--skip-real", is_flag=True, help="Leave out the real llama-server, and the size target with it.")
@json_option
def main(repeats: int | None, quick: bool, skip_real: bool, as_json: bool) -> None:
    """Measure what relaying and recording cost. Exits with 1 if a target is missed, and 2 if the run broke."""

    def measure(report: Report) -> None:
        count = repeats or (1 if quick else 3)
        measure_overhead(report, count, with_mitmproxy=not quick)
        if skip_real or quick:
            report.notes.append("The real server was skipped, so the stored size was not checked.")
        else:
            measure_real_output(report, count)

    run(measure, as_json)


if __name__ == "__main__":
    main()
