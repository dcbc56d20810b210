"""Draws a box around each face that is near the camera, with MediaPipe's BlazeFace."""

import argparse

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import ferrule
from downloads import from_mediapipe

SIDE = 128


def anchors() -> np.ndarray:
    """The model predicts 2 boxes around each cell of a fine grid, then 6 around each of a coarse one."""
    grids = [(np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) * SIDE / cells for cells in (16, 8)]
    return np.concatenate([np.repeat(grid, count, axis=0) for grid, count in zip(grids, (2, 6), strict=True)])


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """Intersection over union."""
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo")
parser.add_argument("result")
arguments = parser.parse_args()
photo = ImageOps.exif_transpose(Image.open(arguments.photo)).convert("RGB")

session = ferrule.Session(from_mediapipe("face_detection/face_detection_short_range.tflite"))
pixels = np.asarray(ImageOps.pad(photo, (SIDE, SIDE), centering=(0, 0)), np.float32)
outputs = session.run({"input": pixels[None] / 127.5 - 1})

logits, offsets = outputs["classificators"][0, :, 0], outputs["regressors"][0]
centres, halves = anchors() + offsets[:, :2], offsets[:, 2:4] / 2
boxes = np.hstack([centres - halves, centres + halves]) * max(photo.size) / SIDE
faces = []
for index in np.argsort(-logits):
    if logits[index] > 0 and all(overlap(boxes[index], face) < 0.3 for face in faces):
        faces.append(boxes[index])
        print(f"{1 / (1 + np.exp(-logits[index])):4.0%} face at {boxes[index].round().astype(int).tolist()}")
        ImageDraw.Draw(photo).rectangle(boxes[index].tolist(), outline="lime", width=3)
photo.save(arguments.result)
