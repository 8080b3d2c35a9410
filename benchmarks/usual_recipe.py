"""The usual recipes on transformers' Trainer: one pass for each question or option.

Batches are padded to their longest item and grouped by length, unless `pad_to` says otherwise.
"""

import tempfile
import time
from collections import defaultdict

import numpy as np
import torch
import transformers as tf

from spanread import Answer, Prediction

# Items at once, and how many such make an update. Larger parts are slower on a CPU.
_BATCHES = {"span": (16, 1), "tag": (32, 1), "choice": (1, 16)}


def _windows(tokenizer, example, window):
    """Each window's model inputs, and its tokens' offsets (None outside the text)."""
    encoded = tokenizer(
        example.question,
        example.context,
        truncation="only_second",
        max_length=window,
        stride=128,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    for n, offsets in enumerate(encoded["offset_mapping"]):
        inside = [
            o if s == 1 else None for o, s in zip(offsets, encoded.sequence_ids(n), strict=True)
        ]
        yield {key: encoded[key][n] for key in tokenizer.model_input_names}, inside


class Span:
    model = tf.AutoModelForQuestionAnswering
    collator = tf.DataCollatorWithPadding

    def features(self, tokenizer, example, window):
        start, end = example.answers[0].spans[0]
        for inputs, offsets in _windows(tokenizer, example, window):
            held = [at for at, o in enumerate(offsets) if o and o[1] > start and o[0] < end]
            if not held or offsets[held[0]][0] > start or offsets[held[-1]][1] < end:
                held = [0]
            yield inputs | {"start_positions": held[0], "end_positions": held[-1]}, offsets

    def outputs(self, output):
        return torch.stack([output.start_logits, output.end_logits], -1)

    def decode(self, example, windows):
        best = (-np.inf, 0, 0)
        for offsets, logits in windows:
            starts, ends = (np.argsort(-logits[: len(offsets), side])[:20] for side in (0, 1))
            for i in starts:
                for j in ends:
                    if offsets[i] and offsets[j] and 0 <= j - i < 30:
                        best = max(
                            best, (logits[i, 0] + logits[j, 1], offsets[i][0], offsets[j][1])
                        )
        return [Answer(example.context[best[1] : best[2]], [best[1:]])]


class Tag:
    model = tf.AutoModelForTokenClassification
    collator = tf.DataCollatorForTokenClassification

    def features(self, tokenizer, example, window):
        spans = [span for answer in example.answers for span in answer.spans]
        for inputs, offsets in _windows(tokenizer, example, window):
            labels = [
                int(any(o[0] < b and a < o[1] for a, b in spans)) if o else -100 for o in offsets
            ]
            yield inputs | {"labels": labels}, offsets

    def outputs(self, output):
        return output.logits

    def decode(self, example, windows):
        spans = []
        for offsets, logits in windows:
            marked = [bool(o) and row[1] > row[0] for o, row in zip(offsets, logits, strict=False)]
            for at in np.flatnonzero(marked):
                start = spans.pop()[0] if marked[at - 1] else offsets[at][0]
                spans.append((start, offsets[at][1]))
        return [Answer(example.context[a:b], [(a, b)]) for a, b in spans]


class Choice:
    """Questions with fewer options than others in their batch get dummy ones."""

    model = tf.AutoModelForMultipleChoice

    def collator(self, tokenizer, **padding):
        collate = tf.DataCollatorForMultipleChoice(tokenizer, **padding)

        def with_dummies(features):
            most = max(len(feature["input_ids"]) for feature in features)
            return collate(
                [
                    {
                        key: f[key] + [f[key][0][:1]] * (most - len(f[key]))
                        for key in tokenizer.model_input_names
                    }
                    | {"label": f["label"]}
                    for f in features
                ]
            )

        return with_dummies

    def features(self, tokenizer, example, window):
        endings = [f"{example.question} {choice}" for choice in example.choices]
        inputs = tokenizer(
            [example.context] * len(endings), endings, truncation="only_first", max_length=window
        )
        yield dict(inputs) | {"label": example.label}, None

    def outputs(self, output):
        return output.logits

    def decode(self, example, windows):
        best = int(windows[0][1][: len(example.choices)].argmax())
        return [Answer(example.choices[best], choice=best)]


class UsualRecipe:
    """`recipe` is a spanread run's. Its base, layers, rate, window and precision are shared."""

    def __init__(self, recipe, pad_to=None):
        tf.logging.set_verbosity_error()
        tf.set_seed(recipe["seed"])
        self.recipe = recipe
        self.task = {"span": Span, "tag": Tag, "choice": Choice}[recipe["head"]]()
        self.tokenizer = tf.AutoTokenizer.from_pretrained(recipe["base"])
        layers = {"num_hidden_layers": recipe["layers"]} if recipe["layers"] else {}
        self.model = self.task.model.from_pretrained(recipe["base"], dtype=torch.float32, **layers)
        padding = {"padding": "max_length", "max_length": pad_to} if pad_to else {}
        self.collate = self.task.collator(self.tokenizer, **padding)

    def _features(self, examples):
        for n, example in enumerate(examples):
            for inputs, offsets in self.task.features(
                self.tokenizer, example, self.recipe["window"]
            ):
                yield n, inputs, offsets

    def train(self, examples, epochs=1, in_order=False):
        """Return the seconds that it took, and keep the loss of each step in `losses`."""
        began = time.perf_counter()
        features = [inputs for _, inputs, _ in self._features(examples)]
        batch, parts = _BATCHES[self.recipe["head"]]
        lengths = list(map(_length, features))

        class Trainer(tf.Trainer):
            def _get_train_sampler(self, *_):
                if in_order:
                    return torch.utils.data.SequentialSampler(features)
                return tf.trainer_pt_utils.LengthGroupedSampler(batch, lengths=lengths)

        with tempfile.TemporaryDirectory() as folder:
            arguments = tf.TrainingArguments(
                folder,
                per_device_train_batch_size=batch,
                gradient_accumulation_steps=parts,
                num_train_epochs=epochs,
                learning_rate=self.recipe["learning_rate"],
                warmup_steps=self.recipe["warmup"],
                weight_decay=self.recipe["weight_decay"],
                bf16=self.recipe["precision"] == "bf16",
                fp16=self.recipe["precision"] == "fp16",
                use_cpu=not torch.cuda.is_available(),
                save_strategy="no",
                logging_steps=1,
                seed=self.recipe["seed"],
                disable_tqdm=True,
                remove_unused_columns=False,
            )
            trainer = Trainer(self.model, arguments, self.collate, features)
            trainer.remove_callback(tf.PrinterCallback)
            trainer.train()
            self.losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
            # Predict in float32, as spanread does.
            self.model = trainer.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        return time.perf_counter() - began

    def predict(self, examples):
        features = sorted(self._features(examples), key=lambda feature: _length(feature[1]))
        found = defaultdict(list)
        self.model.eval()
        at = 0
        while at < len(features):
            first = features[at][1]["input_ids"]
            tokens = len(first) * np.size(first[0])
            part = features[at : at + max(1, 2048 // tokens)]
            batch = self.collate([dict(inputs) for _, inputs, _ in part])
            with torch.inference_mode():
                given = {
                    key: batch[key].to(self.model.device)
                    for key in self.tokenizer.model_input_names
                }
                outputs = self.task.outputs(self.model(**given)).cpu().numpy()
            for (n, _, offsets), logits in zip(part, outputs, strict=True):
                found[n].append((offsets, logits))
            at += len(part)
        return [Prediction(e.id, self.task.decode(e, found[n])) for n, e in enumerate(examples)]


def _length(inputs):
    ids = inputs["input_ids"]
    return max(map(len, ids)) if isinstance(ids[0], list) else len(ids)
