"""Commands that use a trained model."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import dafw
from dafw.cli.options import DataPath, Split
from dafw.reporting.terminal import say

app = typer.Typer()
# Not a Path, which would tidy the slashes of a name.
ModelName = Annotated[
    str, Argument(metavar="MODEL", help="A model.safetensors file, or hf:NAME_OR_FOLDER.")
]
Threshold = Annotated[
    str | None,
    Option(
        metavar="T|auto",
        help="The lowest score to keep; auto is the model's working threshold. By default all "
        "that the detector finds, which suits scoring.",
    ),
]
DEFAULT_PREDICTIONS = {
    "coco": "predictions.json",
    "jsonl": "predictions.jsonl",
    "yolo": "predictions",
}


@app.command()
def predict(
    model: ModelName,
    data: DataPath,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="For yolo a folder. By default predictions[.json|.jsonl]."),
    ] = None,
    format: Annotated[
        Literal["coco", "yolo", "jsonl"] | None,
        Option(
            help="By default coco, or jsonl for a FILE named so. yolo holds no scores, so its "
            "default threshold is the model's working one, or else 0.3."
        ),
    ] = None,
    threshold: Threshold = None,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Save drawn images or video.")] = None,
    split: Split = None,
    stride: Annotated[int, Option(min=1, help="Take every n-th frame of a video.")] = 1,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Detect objects in images or video."""
    out = out or Path(DEFAULT_PREDICTIONS[format or "coco"])
    counts = dafw.predict(
        model,
        data,
        out=out,
        format=format,
        threshold=threshold,
        draw=draw,
        split=split,
        stride=stride,
        device=device,
        collect=False,
    )
    say(f"{counts['annotations']} detections in {counts['images']} images: {out}")


@app.command()
def export(
    model: ModelName,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="For hf a folder. By default model[.onnx].")
    ] = None,
    format: Annotated[
        Literal["onnx", "hf"], Option(help="hf: a Hugging Face detector, for from_pretrained.")
    ] = "onnx",
    threshold: Threshold = None,
    static: Annotated[
        bool, Option("--static", help="Fixed shapes only: takes the model's image size, or a tile.")
    ] = False,
    batch: Annotated[int | None, Option(metavar="N", help="Take N images at a time.")] = None,
    precision: Annotated[Literal["fp32", "fp16", "int8"], Option()] = "fp32",
    no_nms: Annotated[
        bool, Option("--no-nms", help="Give every candidate box, with each class's score.")
    ] = False,
    calibrate: Annotated[
        list[Path] | None,
        Option(
            metavar="DATA",
            help="Frames to calibrate int8 on, and to check any graph on. By default the cameras "
            "in the experiment.yaml or config.yaml beside MODEL.",
        ),
    ] = None,
) -> None:
    """Write a model as ONNX, with its preprocessing, NMS and class names."""
    written = dafw.export(
        model,
        out=out or ("model" if format == "hf" else "model.onnx"),
        format=format,
        threshold=threshold,
        static=static,
        batch=batch,
        precision=precision,
        nms=not no_nms,
        calibrate=calibrate or (),
    )
    say(f"Wrote {written}")
