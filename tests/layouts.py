"""One small scene, written in each format by its own description."""

import json

import numpy as np
from PIL import Image, ImageDraw
from samples import write_json, write_text, write_voc

from dafw.config.data import DataRef
from dafw.data.loading import load_labelled

WIDTH, HEIGHT = 64, 32
CLASSES = ["pallet", "barrel"]
#: For each image: (class, x1, y1, x2, y2). The last image is background.
SCENE = [[(0, 8, 12, 32, 28), (1, 40, 6, 56, 24)], [(1, 16, 2, 40, 30)], []]


def paint(path, objects=()):
    image = Image.new("RGB", (WIDTH, HEIGHT))
    for label, x1, y1, x2, y2 in objects:
        ImageDraw.Draw(image).rectangle((x1, y1, x2 - 1, y2 - 1), ("red", "blue")[label])
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, "PNG")
    return path


def load(path, purpose="train", classes=None, **ref):
    return load_labelled(DataRef(path=path, **ref), purpose, classes or {})


def found(data):
    """The set as `SCENE` has it. Classes without a name go by number."""
    names = [category.name for category in data.classes]
    labels = [int(name) if name.isdecimal() else CLASSES.index(name) for name in names]
    return [
        [(labels[label], *box) for label, box in zip(boxes.label, boxes.xyxy.round(2).tolist())]
        for boxes in map(data.boxes.in_image, range(len(data.images)))
    ]


def sized(x1, y1, x2, y2):
    return [x1, y1, x2 - x1, y2 - y1]


def yolo_rows(objects):
    return "".join(
        f"{label} {(x1 + x2) / 2 / WIDTH} {(y1 + y2) / 2 / HEIGHT} "
        f"{(x2 - x1) / WIDTH} {(y2 - y1) / HEIGHT}\n"
        for label, x1, y1, x2, y2 in objects
    )


def coco(root, scene=SCENE, name="{}.png"):
    images = [{"id": n, "file_name": name.format(n)} for n in range(len(scene))]
    boxes = [
        {"image_id": n, "category_id": label, "bbox": sized(*box)}
        for n, objects in enumerate(scene)
        for label, *box in objects
    ]
    for n, objects in enumerate(scene):
        paint(root / f"images/{n}.png", objects)
    categories = [{"id": n, "name": name} for n, name in enumerate(CLASSES)]
    document = {"images": images, "annotations": boxes, "categories": categories}
    return write_json(root / "annotations/instances_default.json", document)


def voc(root, scene=SCENE):
    for n, objects in enumerate(scene):
        paint(root / f"JPEGImages/{n}.png", objects)
        named = [(CLASSES[label], *box) for label, *box in objects]
        write_voc(root / f"Annotations/{n}.xml", named, (WIDTH, HEIGHT))


def yolo(root, scene=SCENE, name="{}"):
    for n, objects in enumerate(scene):
        paint(root / f"images/train/{n}.png", objects)
        write_text(root / f"labels/train/{name.format(n)}.txt", yolo_rows(objects))
    return write_text(root / "data.yaml", f"train: images/train\nnames: {CLASSES}\n")


def cvat(root, scene=SCENE):
    text = ""
    for n, objects in enumerate(scene):
        paint(root / f"images/{n}.png", objects)
        text += f'<image id="{n}" name="{n}.png" width="{WIDTH}" height="{HEIGHT}">\n'
        for label, x1, y1, x2, y2 in objects:
            text += f'<box label="{CLASSES[label]}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>\n'
        text += "</image>\n"
    return write_text(root / "annotations.xml", f"<annotations>\n{text}</annotations>")


def cvat_tracks(root, scene=SCENE):
    text = f"<meta><task><stop_frame>{len(scene) - 1}</stop_frame></task></meta>\n"
    for n, objects in enumerate(scene):
        paint(root / f"images/frame_{n:06}.PNG", objects)
        for label, x1, y1, x2, y2 in objects:
            box = f'xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"'
            text += f'<track label="{CLASSES[label]}"><box frame="{n}" outside="0" {box}/>\n'
            text += f'<box frame="{n + 1}" outside="1" {box}/></track>\n'
    return write_text(root / "annotations.xml", f"<annotations>\n{text}</annotations>")


def region(kind, label, **value):
    sides = {"original_width": WIDTH, "original_height": HEIGHT}
    return sides | {"type": kind, "value": value | {kind: [CLASSES[label]]}}


def label_studio(root, scene=SCENE):
    tasks = []
    for n, objects in enumerate(scene):
        paint(root / f"images/{n}.png", objects)
        regions = []
        for label, *box in objects:
            percent = (np.array(sized(*box)) * 100 / [WIDTH, HEIGHT, WIDTH, HEIGHT]).tolist()
            value = dict(zip(("x", "y", "width", "height"), percent))
            regions.append(region("rectanglelabels", label, **value))
        data = {"image": f"/data/upload/3/9b191bf4-{n}.png"}
        tasks.append({"id": n, "data": data, "annotations": [{"result": regions}]})
    return write_json(root / "project-3-at-2025.json", tasks)


def labelme(root, scene=SCENE):
    for n, objects in enumerate(scene):
        paint(root / f"{n}.png", objects)
        shapes = [
            {"label": CLASSES[label], "points": [[x2, y1], [x1, y2]], "shape_type": "rectangle"}
            for label, x1, y1, x2, y2 in objects
        ]
        write_json(root / f"{n}.json", {"shapes": shapes, "imagePath": f"..\\{n}.png"})


def mot(root, scene=SCENE):
    rows = []
    for n, objects in enumerate(scene, start=1):
        paint(root / f"img1/{n:06}.jpg", objects)
        rows += [[n, -1, *sized(*box), 1, label + 1, 1.0] for label, *box in objects]
    write_text(root / "gt/labels.txt", "\n".join(CLASSES))
    return write_text(root / "gt/gt.txt", "".join(f"{str(row)[1:-1]}\n" for row in rows))


def kitti_row(name, *box):
    return f"{name} 0.00 0 -1.4 {' '.join(map(str, box))} 1.7 0.5 0.8 -1.4 1.6 14.2 -1.5\n"


def kitti(root, scene=SCENE):
    for n, objects in enumerate(scene):
        paint(root / f"training/image_2/{n:06}.png", objects)
        paint(root / f"training/image_3/{n:06}.png")
        rows = "".join(kitti_row(CLASSES[label], *box) for label, *box in objects)
        write_text(root / f"training/label_2/{n:06}.txt", rows)


def replicator(root, scene=SCENE, place="{kind}_"):
    """`place` leads up to the frame's number."""
    fields = [("semanticId", "<u4"), *((f, "<i4") for f in ("x_min", "y_min", "x_max", "y_max"))]
    for n, objects in enumerate(scene):
        paint(root / f"{place.format(kind='rgb')}{n:04}.png", objects)
        paint(root / f"{place.format(kind='semantic_segmentation')}{n:04}.png")
        start = place.format(kind="bounding_box_2d_tight")
        names = {str(row): {"class": CLASSES[label]} for row, (label, *_) in enumerate(objects)}
        write_json(root / f"{start}labels_{n:04}.json", names)
        rows = [(row, *box) for row, (_, *box) in enumerate(objects)]
        unseen = [(0, 2**31 - 1, 2**31 - 1, 1 - 2**31, 1 - 2**31)]
        np.save(root / f"{start}{n:04}.npy", np.array(rows + unseen, fields))


def bop(root, scene=SCENE):
    poses, extents, folder = {}, {}, root / "train_pbr/000000"
    for n, objects in enumerate(scene):
        paint(folder / f"rgb/{n:06}.png", objects)
        paint(folder / f"mask_visib/{n:06}_000000.png")
        poses[n] = [{"obj_id": label} for label, *_ in objects] + [{"obj_id": 0}]
        extents[n] = [{"bbox_visib": sized(*box), "visib_fract": 1} for _, *box in objects]
        extents[n].append({"bbox_visib": [-1] * 4, "visib_fract": 0})
    write_json(folder / "scene_gt.json", poses)
    write_json(folder / "scene_gt_info.json", extents)


def perception(root, scene=SCENE):
    for n, objects in enumerate(scene):
        paint(root / f"RGB17/rgb_{n}.png", objects)
        paint(root / f"SemanticSegmentation3f/segmentation_{n}.png")
        values = [
            {"label_name": CLASSES[label], **dict(zip(("x", "y", "width", "height"), sized(*box)))}
            for label, *box in objects
        ]
        in_3d = {"values": [{"label_name": "pallet", "size": {"x": 1}}]}
        capture = {"filename": f"RGB17/rgb_{n}.png", "annotations": [{"values": values}, in_3d]}
        write_json(root / f"Datasetb8/captures_{n:03}.json", {"captures": [capture]})


def solo_masks(root, scene=SCENE):
    colours = [255, 0, 0, 255], [0, 0, 255, 255]
    instances = [{"labelName": name, "color": colour} for name, colour in zip(CLASSES, colours)]
    for n, objects in enumerate(scene):
        folder = root / f"solo/sequence.{n}"
        paint(folder / "step0.camera.png", objects)
        mask = paint(folder / "step0.camera.instance segmentation.png", objects).name
        kind = "type.unity.com/unity.solo."
        masks = {"@type": f"{kind}InstanceSegmentationAnnotation", "filename": mask}
        capture = {"@type": f"{kind}RGBCamera", "filename": "step0.camera.png"}
        capture["annotations"] = [masks | {"instances": instances}]
        write_text(folder / "step0.frame_data.json", json.dumps({"captures": [capture]}))


WRITERS = [coco, voc, yolo, cvat, cvat_tracks, label_studio, labelme, mot, kitti, replicator, bop]
WRITERS += [perception, solo_masks]
