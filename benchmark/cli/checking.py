"""The command that checks a method."""

from typing import Annotated

import typer

from sfgda.benchmark.cli.options import Device, Plugins, Set, parse_settings


def check(
    method: Annotated[str, typer.Argument(metavar="METHOD", help="A method, or BASE+WRAPPER.")],
    plugins: Plugins = None,
    settings: Set = None,
    level: Annotated[str | None, typer.Option(help="graph or node.", show_default="each that has it")] = None,
    device: Device = "cpu",
) -> None:
    """Try a method on generated graphs: valid, repeatable, source-free, and sound on awkward targets."""
    from sfgda.benchmark import conformance

    given = parse_settings(settings)
    findings = conformance.check(method, plugins=plugins or (), settings=given, level=level, device=device)
    shown: set[str] = set()
    for finding in findings:
        print(f"{'FAIL' if finding.problem else 'ok':4}  {finding.level}: {finding.check}")
        if finding.problem:
            print(f"      {'As above.' if finding.problem in shown else finding.problem}")
            shown.add(finding.problem)
    passed = sum(not finding.problem for finding in findings)
    print(f"{method} passed {passed} of {len(findings)} checks.")
    if passed < len(findings):
        raise typer.Exit(1)
