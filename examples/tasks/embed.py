"""Ranks sentences by how near their meaning is to a question's, with MiniLM."""

import argparse
from collections.abc import Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer, Truncation

import ferrule

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


class Embedder:
    def __init__(self, threads: int | None = None) -> None:
        self.session = ferrule.Session(hf_hub_download(REPOSITORY, "onnx/model.onnx"), threads=threads)
        tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        tokenizer.padding = Padding()  # To the longest of each batch: the model's sizes are open.
        tokenizer.truncation = Truncation(256)
        self.tokenizer = tokenizer.compile()

    def __call__(self, sentences: Sequence[str]) -> np.ndarray:
        """A unit vector for each sentence: the mean of its tokens' vectors."""
        encoded = self.tokenizer.encode_batch(list(sentences))
        ids, mask = np.int64([e.ids for e in encoded]), np.int64([e.attention_mask for e in encoded])
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = self.session.run(feeds)["last_hidden_state"].sum(axis=1, where=mask[..., None] > 0)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question")
    parser.add_argument("sentences", nargs="+")
    arguments = parser.parse_args()
    question, *vectors = Embedder()([arguments.question, *arguments.sentences])
    for score, sentence in sorted(zip(vectors @ question, arguments.sentences, strict=True), reverse=True):
        print(f"{score:5.2f} {sentence}")
