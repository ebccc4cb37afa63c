"""Commands that look at data: check, eval and gap."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import dafw
from dafw.cli.options import Assignments, Classes, DataPath, Json, Split, class_map, print_json
from dafw.reporting.terminal import print_table, say

app = typer.Typer()


@app.command()
def check(
    data: DataPath,
    json: Json = False,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Save samples with their boxes.")
    ] = None,
    images: Annotated[Path | None, Option(metavar="DIR", help="Where the images are.")] = None,
    classes: Classes = None,
) -> None:
    """Count a data set's images and boxes, and list its problems."""
    found = dafw.check(data, draw=draw, images=images, classes=class_map(classes))
    if json:
        print_json(found)
    else:
        columns = found["splits"] | ({"all": found} if len(found["splits"]) > 1 else {})
        rows = [
            [total, *(part[total] for part in columns.values())] for total in ("images", "boxes")
        ]
        for name in found["classes"]:
            rows.append([f"  {name}", *(part["classes"].get(name, 0) for part in columns.values())])
        print_table(["", *columns], rows)
        for problem in found["problems"]:
            print(f"{problem['severity']}: {problem['file']}: {problem['message']}")
        for unused in found["unused"]:
            print(f"note: {unused['file']}: {unused['message']}")
        if not found["problems"]:
            print("No problems found.")
    if errors := sum(problem["severity"] == "error" for problem in found["problems"]):
        say(f"{data}: {errors} of the problems must be fixed before training.", style="red")
        raise typer.Exit(2)


@app.command()
def eval(
    truth: Annotated[Path, Option(metavar="DATA", help="The labelled images.")],
    predictions: Annotated[Path, Option(metavar="FILE", help="A COCO data set or results list.")],
    json: Json = False,
    split: Split = None,
    classes: Classes = None,
    ap_method: Annotated[
        Literal["coco", "voc07"], Option(help="voc07 gives AP50 as VOC 2007's 11-point AP.")
    ] = "coco",
) -> None:
    """Score predictions: AP50 and AP, in all and by class, and the threshold of the best F1."""
    scores = dafw.eval(
        truth=truth,
        predictions=predictions,
        split=split,
        classes=class_map(classes),
        ap_method=ap_method,
    )
    if json:
        print_json(scores)
        return
    rows = [*scores["classes"].items(), ("mean", scores)]
    percentages = [(name, f"{100 * s['ap50']:.1f}", f"{100 * s['ap']:.1f}") for name, s in rows]
    print_table(("class", "AP50, %", "AP, %"), percentages)
    if scores["threshold"] is not None:
        print(
            "The best F1 is {f1:.1%}, from a score of {threshold:g}: "
            "precision {precision:.1%}, recall {recall:.1%}.".format_map(scores)
        )


@app.command()
def gap(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Images, or a feature file.")],
    split: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take this part as a domain.")
    ] = None,
    set: Assignments = None,
    out: Annotated[Path, Option(metavar="FILE", help="For the scatter plot.")] = Path("gap.html"),
    json: Json = False,
) -> None:
    """Measure how far apart domains are."""
    from dafw.reporting.table import gap_table

    found = dafw.gap(*data, splits=split or (), set=set or (), out=out)
    if json:
        print_json(found.model_dump(exclude={"points"}))
    else:
        table = gap_table(found)
        print_table(table.header, table.rows, title="Symmetric KL divergence")
        say("The diagonal is the baseline: two random halves of one domain.")
    say(f"Plot: {out}")
