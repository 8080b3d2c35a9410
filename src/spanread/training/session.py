"""A whole run: adaptation, teachers and students, for one model or for each fold."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import starmap
from pathlib import Path

from spanread.data.identity import disjoint, hashes, linked_hashes
from spanread.data.splitting import assign_folds
from spanread.ensemble.folds import FoldedRun
from spanread.errors import DataError
from spanread.heads.registry import HEADS
from spanread.heads.training import TokenizedExample
from spanread.metrics.profile import fixed_questions
from spanread.models.folder import ModelFolder
from spanread.models.provenance import Provenance
from spanread.models.stored import RunRecord
from spanread.records import Example
from spanread.training import defaults, folds, leaks
from spanread.training.adaptation import adapt
from spanread.training.dev import askable, under_metric
from spanread.training.finetuning import TrainingSet, fine_tune
from spanread.training.labels import settings_for, tokenized
from spanread.training.loop import Progress
from spanread.training.pseudo_labels import PseudoLabeller, to_label
from spanread.training.recipe import Recipe
from spanread.training.stage import Stage, opened
from spanread.training.teacher import Teacher

log = logging.getLogger("spanread")


@dataclass(frozen=True)
class Splits:
    """`held` is the user's dev set if `named_dev`, and else was held back from the training data.

    The `unlabelled` examples serve adaptation, and `rounds` of pseudo-labelling.
    """

    train: list[Example]
    held: list[Example]
    named_dev: bool = False
    unlabelled: list[Example] = field(default_factory=list)
    rounds: int = 0
    teacher: Teacher | None = None


def train_run(path: Path, asked: Recipe, splits: Splits, progress: Progress) -> RunRecord:
    """Begin, resume or recall the run at `path`, and return its record."""
    with opened(path, asked, _fingerprint(splits, asked), progress) as stage:
        if stage.finished:
            log.info("%s is already trained.", path)
            stage.tidy()
        elif asked.folds:
            _Session(stage, splits).cross_validate(asked.folds)
        else:
            _Session(stage, splits).train()
    return stage.record


def _fingerprint(splits: Splits, asked: Recipe) -> str:
    digest, seen = hashlib.sha256(), dict[str, int]()
    for examples in [splits.train, splits.held, *filter(None, [splits.unlabelled])]:
        digest.update(b"|")
        for e in examples:
            texts = [seen.get(d.text, d.text) for d in e.sources]
            seen.update((d.text, len(seen)) for d in e.sources if d.text not in seen)
            answers = [(a.text, a.spans) for a in e.answers or ()]
            digest.update(
                ascii((texts, e.question, e.title, e.multi, answers, e.choices, e.label)).encode()
            )
            if asked.folds or splits.unlabelled:
                digest.update(ascii((e.group, e.case)).encode())
    if teacher := splits.teacher:
        digest.update(ascii((teacher.identity, sorted(teacher.learned.documents))).encode())
    return digest.hexdigest()


class _Session:
    """Whatever can be refused is, before the first step."""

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
        # A run that was begun in format 1 goes on with the text as it is.
        cleaned = stage.record.get("format") != 1
        tokenizer = base.tokenizer.lower_cased() if recipe.lower_case else base.tokenizer
        self._base = base.replace(
            replace(base.settings, cleaned=cleaned), tokenizer.cleaning(cleaned)
        )
        self._origin = leaks.Source(
            f"The base {base.name}", Provenance.of(base.path), teaches=False
        )
        defaults.refuse_unknown_text(self._base, examples)
        self._tokenize = cache(self._base.tokenizer.__call__)

        self._train, self._held = self._guarded(splits)
        self._gold = tokenized(self._train, self._tokenize)
        self._questions = sorted({one.example.question for one in self._gold})
        self._texts = disjoint(splits.unlabelled, hashes(self._held))
        if copies := len(splits.unlabelled) - len(self._texts):
            log.info("Left out, as copies of dev documents: %d unlabelled examples.", copies)
        self._pool = self._to_label() if self._rounds else []
        self._recipe = recipe.filled(
            **self._head.training().default_options(self._train or self._pool)
        )
        always_answer = False
        if self._gold and (recipe.folds or recipe.adapt_epochs or self._rounds):
            folder = self._base.replace(settings_for(self._gold, self._base, self._recipe))
            self._held, always_answer = askable(self._held, folder), not folder.settings.abstains
        metric = under_metric(self._train, recipe.metric)[1].name if recipe.folds else recipe.metric
        if self._held:
            under_metric(self._held, metric)
        self._labeller = PseudoLabeller(stage, self._recipe, self._tokenize, always_answer)

    def _guarded(self, splits: Splits) -> tuple[list[Example], list[Example]]:
        """What is trained on and what is scored, given what the base and the teacher have seen."""
        train, held, record = splits.train, splits.held, self._stage.record
        if "recipe" in record and "held" not in record:  # 0.1.0 began it, with this very split.
            return train, held
        # A dev set that is wholly trained on was asked for as a training score.
        honest = not splits.named_dev or disjoint(held, hashes(train))
        sources = [self._origin] if honest else []
        if self._teacher:
            sources.append(leaks.Source(self._teacher.name, self._teacher.learned))
        if splits.named_dev:
            if not honest and (self._rounds or self._recipe.folds):
                sources.append(leaks.Source("The model itself", Provenance(hashes(train))))
            elif not honest:
                log.warning(
                    "Every dev document is also trained on, so the dev score is a training score."
                )
            held = leaks.unlearned_dev(held, sources)
        elif held:
            train, held = leaks.unlearned_split(train, held, sources)
        if not (held or self._recipe.folds):
            log.warning("There is no dev set, so the last epoch is kept and nothing is scored.")
        record["held"] = len(held)
        return train, held

    def _to_label(self) -> list[Example]:
        questions: dict[str | None, dict[str, None]] = {}
        if self._train and not self._head.takes_options and fixed_questions(self._train):
            for example in self._train:
                for case in {None, example.case}:
                    questions.setdefault(case, {})[example.question] = None
        elif self._teacher and self._teacher.model:
            questions[None] = dict.fromkeys(self._teacher.model.settings.questions or ())
        pool = to_label(self._texts, self._train, questions, self._head)
        if not pool:
            reason = "Every unlabelled example is a copy of a labelled one"
            if not self._train:
                raise DataError(f"{reason}, so there is nothing to learn. Give other texts.")
            log.warning("%s, so none is pseudo-labelled.", reason)
        return pool

    def train(self) -> None:
        base = self._adapted("adapted", self._gold, self._texts)
        self._teach(self._stage, "stages", base, self._gold, self._pool, self._teacher)

    def cross_validate(self, count: int) -> None:
        stage, recipe, run = self._stage, self._recipe, FoldedRun(self._stage.run.path)
        assignment, device = assign_folds(self._train, count, recipe.fold_seed), str(stage.device)
        if stage.once(lambda: run.begun):  # Another release of scikit-learn might deal otherwise.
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
        stage.once(lambda: None if run.begun else run.begin(self._train, assignment))
        for fold, (part, teacher) in enumerate(zip(parts, teachers, strict=True), 1):
            student = stage.within(run.model(fold).name)
            if not student.finished:
                log.info("Fold %d of %d.", fold, count)
                self._train_fold(student, hashes(part), teacher)
            student.tidy()
            stage.once(partial(folds.read_fold, run, fold, part, device))
        stage.record["recipe"] = student.record["recipe"]
        stage.finish(lambda: folds.conclude(run, stage.record, self._held, recipe, device))

    def _train_fold(self, stage: Stage, held: frozenset[str], teacher: Teacher | None) -> None:
        home, copies = f"stages/{stage.run.path.name}", linked_hashes(self._texts, held)
        gold = [one for one in self._gold if held.isdisjoint(hashes([one.example]))]
        if self._recipe.mask_answers:
            base = self._adapted(f"{home}/adapted", gold, disjoint(self._texts, copies))
        else:
            base = self._adapted("adapted", self._gold, self._texts)
        self._teach(stage, home, base, gold, disjoint(self._pool, copies), teacher)

    def _fold_teacher(self, fold: int, part: list[Example]) -> Teacher | None:
        if not self._origin.learned.disjoint_from(hashes(part)):
            advice = "Start from a base that never saw this data."
            raise self._origin.leak(part, f"fold {fold}", advice)
        return self._teacher and self._teacher.for_fold(fold, part)

    def _adapted(
        self, name: str, gold: Sequence[TokenizedExample], texts: list[Example]
    ) -> ModelFolder:
        """The base, adapted if the recipe says so. The labels count only with `mask_answers`."""
        if not self._recipe.adapt_epochs:
            return self._base
        examples = [one.example for one in gold]
        distinct = dict.fromkeys(
            (d.text, d.running) for e in (*examples, *texts) for d in e.sources
        )
        marked = gold if self._recipe.mask_answers else []
        learned = self._origin.learned | Provenance(hashes(one.example for one in marked))
        tokens = starmap(self._tokenize, distinct)
        return adapt(self._stage.within(name), self._recipe, self._base, tokens, marked, learned)

    def _teach(
        self,
        last: Stage,
        home: str,
        base: ModelFolder,
        gold: list[TokenizedExample],
        pool: list[Example],
        teacher: Teacher | None,
    ) -> None:
        """Train `last`, after any teachers that it needs. Round 0 has gold labels alone."""
        rounds = self._rounds if pool else 0
        for number in range(1 if teacher and pool else 0, rounds + 1):
            stage = last if number == rounds else self._stage.within(f"{home}/round-{number}")
            if not stage.finished:
                pseudo_labelled, learned = [], self._origin.learned
                if teacher and number:
                    log.info("Pseudo-labels, round %d of %d.", number, rounds)
                    pseudo_labelled = self._taught(
                        name := f"{home}/labels-{number}.jsonl", teacher, pool
                    )
                    learned |= teacher.learned
                    if not (gold or any(one.example.answers != [] for one in pseudo_labelled)):
                        self._labeller.discard(name)
                        raise DataError(
                            f"{teacher.name} finds no answer in the unlabelled data, so there is "
                            "nothing to learn. Use another teacher, or other data."
                        )
                held = self._held if stage is self._stage else []
                lessons = TrainingSet(gold + pseudo_labelled, held, self._questions, learned)
                fine_tune(stage, self._recipe, base, lessons)
            teacher = Teacher.of(stage.run.path)

    def _taught(self, name: str, teacher: Teacher, pool: list[Example]) -> list[TokenizedExample]:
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
        """A teacher that may teach every fold is asked only once."""
        assert self._teacher
        return self._labeller.labels("stages/labels-1.jsonl", self._teacher, self._pool)
