"""COCO's DETR-R50 on a video, through the pipeline of transformers at its default size."""

import av
from stopwatch import device, job, repetitions, report, tick
from transformers import pipeline

detect = pipeline("object-detection", "facebook/detr-resnet-50", device=device)
for _ in repetitions():
    tick()
    with av.open(job["video"]) as container:
        found = [detect(frame.to_image()) for frame in container.decode(video=0)]
tick()
report()
