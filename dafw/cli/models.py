"""Commands that use a trained model."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import dafw
from dafw.cli.options import DataPath, ModelFile, Split
from dafw.reporting.terminal import say

app = typer.Typer()
Threshold = Annotated[
    float | None, Option(min=0, max=1, help="The lowest score to keep. By default 0.05.")
]


@app.command()
def predict(
    model: ModelFile,
    data: DataPath,
    out: Annotated[Path, Option(metavar="FILE", help="A COCO data set.")] = Path(
        "predictions.json"
    ),
    threshold: Threshold = None,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Save drawn images or video.")] = None,
    split: Split = None,
    stride: Annotated[int, Option(min=1, help="Take every n-th frame of a video.")] = 1,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Detect objects in images or video."""
    found = dafw.predict(
        model,
        data,
        out=out,
        threshold=threshold,
        draw=draw,
        split=split,
        stride=stride,
        device=device,
    )
    say(f"{len(found['annotations'])} detections in {len(found['images'])} images: {out}")


@app.command()
def export(
    model: ModelFile,
    out: Annotated[Path, Option(metavar="FILE")] = Path("model.onnx"),
    threshold: Threshold = None,
) -> None:
    """Write a model as ONNX, with its preprocessing, NMS and class names."""
    say(f"Wrote {dafw.export(model, out=out, threshold=threshold)}")
