"""A whole run: adaptation, teachers and students, for one model or for each fold."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import starmap
from pathlib import Path
from typing import Any

from spanread.data.identity import disjoint, hashes, linked_hashes
from spanread.data.splitting import assign_folds
from spanread.ensemble.folds import FoldedRun
from spanread.ensemble.loading import open_reader
from spanread.errors import DataError
from spanread.heads.registry import HEADS
from spanread.heads.training import TokenizedExample
from spanread.metrics.profile import fixed_questions
from spanread.models.folder import ModelFolder
from spanread.models.provenance import Provenance
from spanread.models.stored import FOLDED_RUN_FILE, RUN_FILE, RunRecord
from spanread.reading.reader import answers_of
from spanread.records import Example
from spanread.training import defaults, leaks
from spanread.training.adaptation import adapt
from spanread.training.card import write_card
from spanread.training.dev import askable, with_metric
from spanread.training.finetuning import TrainingSet, fine_tune
from spanread.training.labels import settings_for, tokenized
from spanread.training.pseudo_labels import PseudoLabeller, questions_to_label
from spanread.training.recipe import Recipe
from spanread.training.run import RunFolder
from spanread.training.splits import Splits
from spanread.training.stage import Progress, Stage, open_run
from spanread.training.teacher import Teacher

log = logging.getLogger("spanread")


def train_run(path: Path, asked: Recipe, splits: Splits, progress: Progress) -> RunRecord:
    """Train the run at `path`, from where it stopped if it was begun, and return its record."""
    run = RunFolder(path, FOLDED_RUN_FILE if asked.folds else RUN_FILE)
    splits = splits.divided(asked, path / run.record_file)
    with open_run(run, asked, splits.fingerprint(asked), progress) as stage:
        if stage.finished:
            log.info("%s is already trained.", path)
            stage.remove_checkpoint()
        elif asked.folds:
            _Session(stage, splits).cross_validate(asked.folds)
        else:
            _Session(stage, splits).train()
    return stage.record


class _Session:
    """The steps of one run. The constructor checks the input, so errors come before training."""

    def __init__(self, stage: Stage, splits: Splits) -> None:
        self._stage, self._teacher, self._rounds = stage, splits.teacher, splits.rounds
        recipe, examples = stage.resumed(stage.asked), splits.train or splits.unlabelled
        if self._teacher and self._teacher.model and not splits.train:
            recipe = recipe.filled(head=self._teacher.model.settings.head)
        self._recipe = recipe = defaults.head_and_base(recipe, examples)
        self._head = HEADS[str(recipe.head)]
        if recipe.mask_answers and (self._head.takes_options or not splits.train):
            raise DataError(
                "mask_answers needs labelled passages, and there are none. Leave it out."
            )
        base = ModelFolder.open(str(recipe.base))
        # A run that was begun in format 1 goes on without cleaning its text.
        cleaned = stage.record.get("format") != 1
        tokenizer = base.tokenizer.lower_cased() if recipe.lower_case else base.tokenizer
        settings = replace(base.settings, cleaned=cleaned)
        self._base = base.replace(settings, tokenizer.cleaning(cleaned))
        learned = Provenance.of(base.path)
        self._base_source = leaks.LabelSource(f"The base {base.name}", learned, is_teacher=False)
        defaults.check_vocabulary(self._base, examples)
        self._tokenize = cache(self._base.tokenizer.__call__)

        self._train, self._dev = self._without_leaks(splits)
        self._gold = tokenized(self._train, self._tokenize)
        self._questions = sorted({one.example.question for one in self._gold})
        self._unlabelled = disjoint(splits.unlabelled, hashes(self._dev))
        if copies := len(splits.unlabelled) - len(self._unlabelled):
            log.info("Left out, as copies of dev documents: %d unlabelled examples.", copies)
        self._pool = self._questions_to_label() if self._rounds else []
        options = self._head.training().default_options(self._train or self._pool)
        self._recipe = recipe.filled(**options)
        always_answer = False
        if self._gold and (recipe.folds or recipe.adapt_epochs or self._rounds):
            folder = self._base.replace(settings_for(self._gold, self._base, self._recipe))
            self._dev, always_answer = askable(self._dev, folder), not folder.settings.abstains
        metric = with_metric(self._train, recipe.metric)[1].name if recipe.folds else recipe.metric
        if self._dev:
            with_metric(self._dev, metric)
        self._labeller = PseudoLabeller(stage, self._recipe, self._tokenize, always_answer)

    def _without_leaks(self, splits: Splits) -> tuple[list[Example], list[Example]]:
        """The training and dev sets, given what the base and the teacher were trained on."""
        train, dev, record = splits.train, splits.dev, self._stage.record
        if "recipe" in record and "held" not in record:  # Release 0.1.0 checked for no leaks.
            return train, dev
        # A given dev set that is all training data is taken as a request for a training score.
        unseen = disjoint(dev, hashes(train))
        sources = [self._base_source] if unseen or not splits.dev_given else []
        if self._teacher:
            sources.append(leaks.LabelSource(self._teacher.name, self._teacher.provenance))
        if splits.dev_given:
            if not unseen and (self._rounds or self._recipe.folds):
                sources.append(leaks.LabelSource("The model itself", Provenance(hashes(train))))
            elif not unseen:
                log.warning(
                    "Every dev document is also trained on, so the dev score is a training score."
                )
            dev = leaks.disjoint_dev(unseen or dev, sources)
        elif dev:
            kept = leaks.disjoint_split(train, splits.train_keys(), dev, sources)
            train, dev = _hold_out(kept, train + dev)
            if splits.exact_texts:  # Copies in another case or spacing may be on both sides.
                train, dev = _hold_out(disjoint(dev, hashes(train)), train + dev)
        if not (dev or self._recipe.folds):
            log.warning("There is no dev set, so the last epoch is kept and nothing is scored.")
        record["held"] = len(dev)
        return train, dev

    def _questions_to_label(self) -> list[Example]:
        questions: dict[str | None, dict[str, None]] = {}
        if self._train and not self._head.takes_options and fixed_questions(self._train):
            for example in self._train:
                for case in {None, example.case}:
                    questions.setdefault(case, {})[example.question] = None
        elif self._teacher and self._teacher.model:
            questions[None] = dict.fromkeys(self._teacher.model.settings.questions or ())
        pool = questions_to_label(self._unlabelled, self._train, questions, self._head)
        if not pool:
            reason = "Every unlabelled example is a copy of a labelled one"
            if not self._train:
                raise DataError(f"{reason}, so there is nothing to learn. Give other texts.")
            log.warning("%s, so none is pseudo-labelled.", reason)
        return pool

    def train(self) -> None:
        base = self._adapted("adapted", self._gold, self._unlabelled)
        self._self_train(self._stage, "stages", base, self._gold, self._pool, self._teacher)

    def cross_validate(self, count: int) -> None:
        stage, recipe, run = self._stage, self._recipe, FoldedRun(self._stage.run.path)
        assignment, device = assign_folds(self._train, count, recipe.fold_seed), str(stage.device)
        if stage.on_main(lambda: run.begun):  # Another release of scikit-learn might assign others.
            assignment = run.assignment
        parts = [
            [example for example, n in zip(self._train, assignment, strict=True) if n == fold]
            for fold in range(1, count + 1)
        ]
        fold_of = dict(zip(map(id, self._train), assignment, strict=True))
        answered = {fold_of[id(one.example)] for one in self._gold if one.example.answers}
        if len(answered) == 1:
            raise DataError(
                f"Fold {answered.pop()} holds every answer, so its model would have none to learn "
                "from. Label more documents, or leave out --folds."
            )
        teachers = [self._fold_teacher(fold, part) for fold, part in enumerate(parts, 1)]
        stage.save_record()
        stage.on_main(lambda: None if run.begun else run.begin(self._train, assignment))
        for fold, (part, teacher) in enumerate(zip(parts, teachers, strict=True), 1):
            student = stage.substage(run.model(fold).name)
            if not student.finished:
                log.info("Fold %d of %d.", fold, count)
                self._train_fold(student, hashes(part), teacher)
            student.remove_checkpoint()
            stage.on_main(partial(run.predict, fold, part, device))
        stage.record["recipe"] = student.record["recipe"]
        stage.finish(lambda: self._average_folds(run, device))

    def _average_folds(self, run: FoldedRun, device: str) -> dict[str, Any]:
        """Make the folds one model, and return its scores. Nothing is fitted on the dev set."""
        fit = run.finish(self._recipe.metric)
        result = {
            "metric": fit.metric,
            "scores": fit.scores,
            "intervals": fit.intervals,
            "folds": fit.folds,
            "calibration_error": fit.calibration_error,
            "train_examples": len(run.assignment),
            "dev_examples": len(self._dev),
            "dev_scores": None,
        }
        if self._dev:
            dev, metric = with_metric(self._dev, fit.metric)
            found = answers_of(open_reader(run.path, device=device), dev)
            result["dev_scores"] = metric.scores(metric.counts(dev, found))
        write_card(run.path, self._stage.record | {"result": result})
        return result

    def _train_fold(self, stage: Stage, held_out: frozenset[str], teacher: Teacher | None) -> None:
        home, copies = f"stages/{stage.run.path.name}", linked_hashes(self._unlabelled, held_out)
        gold = [one for one in self._gold if held_out.isdisjoint(hashes([one.example]))]
        if self._recipe.mask_answers:
            base = self._adapted(f"{home}/adapted", gold, disjoint(self._unlabelled, copies))
        else:
            base = self._adapted("adapted", self._gold, self._unlabelled)
        self._self_train(stage, home, base, gold, disjoint(self._pool, copies), teacher)

    def _fold_teacher(self, fold: int, part: list[Example]) -> Teacher | None:
        if not self._base_source.provenance.disjoint_from(hashes(part)):
            advice = "Start from a base that never saw this data."
            raise self._base_source.leak(part, f"fold {fold}", advice)
        return self._teacher and self._teacher.for_fold(fold, part)

    def _adapted(
        self, name: str, gold: Sequence[TokenizedExample], texts: list[Example]
    ) -> ModelFolder:
        """The base, adapted if the recipe says so."""
        if not self._recipe.adapt_epochs:
            return self._base
        examples = [*(one.example for one in gold), *texts]
        distinct = dict.fromkeys((d.text, d.running) for e in examples for d in e.sources)
        tokens = starmap(self._tokenize, distinct)
        return adapt(self._stage.substage(name), self._recipe, self._base, tokens, gold)

    def _self_train(
        self,
        last: Stage,
        home: str,
        base: ModelFolder,
        gold: list[TokenizedExample],
        pool: list[Example],
        teacher: Teacher | None,
    ) -> None:
        """Train `last` and, in the folder `home`, its teachers. Round 0 has only gold labels."""
        rounds = self._rounds if pool else 0
        for number in range(1 if teacher and pool else 0, rounds + 1):
            stage = last if number == rounds else self._stage.substage(f"{home}/round-{number}")
            if not stage.finished:
                pseudo_labelled, provenance = [], self._base_source.provenance
                if teacher and number:
                    log.info("Pseudo-labels, round %d of %d.", number, rounds)
                    name = f"{home}/labels-{number}.jsonl"
                    pseudo_labelled = self._pseudo_labels(name, teacher, pool)
                    provenance |= teacher.provenance
                    if not (gold or any(one.example.answers != [] for one in pseudo_labelled)):
                        self._labeller.discard(name)
                        raise DataError(
                            f"{teacher.name} finds no answer in the unlabelled data, so there is "
                            "nothing to learn. Use another teacher, or other data."
                        )
                dev = self._dev if stage is self._stage else []
                dataset = TrainingSet(gold + pseudo_labelled, dev, self._questions, provenance)
                fine_tune(stage, self._recipe, base, dataset)
            teacher = Teacher.of(stage.run.path)

    def _pseudo_labels(
        self, name: str, teacher: Teacher, pool: list[Example]
    ) -> list[TokenizedExample]:
        if teacher is not self._teacher:
            return self._labeller.labels(name, teacher, pool)
        wanted = {(e.question, e.sources[0].text, *(e.choices or ())) for e in pool}
        return [
            one
            for one in self._shared_labels
            if (one.example.question, one.tokens.text, *(one.example.choices or ())) in wanted
        ]

    @cached_property
    def _shared_labels(self) -> list[TokenizedExample]:
        """The labels of a teacher that suits every fold. They are computed only once."""
        assert self._teacher
        return self._labeller.labels("stages/labels-1.jsonl", self._teacher, self._pool)


def _hold_out(dev: list[Example], examples: list[Example]) -> tuple[list[Example], list[Example]]:
    held_out = set(map(id, dev))
    return [example for example in examples if id(example) not in held_out], dev
