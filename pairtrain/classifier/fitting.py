"""Training one fold's top."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from paircore.method_settings import ClassifierSettings, Rows
from paircore.progress import Progress
from pairtrain.checkpoint import Checkpoint
from pairtrain.classifier.heads import PrototypeHead
from pairtrain.classifier.top import Top
from pairtrain.loop import Trainer
from pairtrain.methods.class_weights import class_weights
from pairtrain.methods.layer_rates import layer_rates
from pairtrain.methods.lfme import Experts
from pairtrain.methods.memory_bank import MemoryBank
from pairtrain.methods.mixup import mixed
from pairtrain.objective import Objective, Truth

_ROWS_STUDIED = 512
_ROWS_A_PROTOTYPE = 32


@dataclass(frozen=True)
class Course:
    sequences: list[list[int]]
    targets: np.ndarray
    weights: np.ndarray
    multi_label: bool
    tail: np.ndarray
    """A mask of the labels that are rare among the user's own rows."""

    def part(self, rows: np.ndarray) -> "Course":
        sequences = [self.sequences[row] for row in np.flatnonzero(rows).tolist()]
        return replace(self, sequences=sequences, targets=self.targets[rows], weights=self.weights[rows])


def fit_top(
    new_top: Callable[[], Top],
    course: Course,
    settings: ClassifierSettings,
    seed: int,
    checkpoint: Checkpoint | None,
    progress: Progress,
    title: str,
) -> Top:
    def fit(own: Course, name: str, columns: np.ndarray | None, experts: Experts | None = None) -> Top:
        torch.manual_seed(seed)
        fitting = _Fitting(new_top(), own, settings, seed, columns, experts)
        with progress.step("Preparing the classifier's head"):
            fitting.prepare_head()
        with progress.step(title + f", {name}" * (columns is not None), fitting.steps) as advance:
            return fitting.run(checkpoint and checkpoint.part(name.replace(" ", "-")), advance)

    if not settings.lfme:
        return fit(course, "top", None)
    groups, said = [~course.tail, course.tail], []
    for name, columns in zip(("head expert", "tail expert"), groups, strict=True):
        rows = np.asarray(course.targets[:, columns].any(axis=1))
        said.append(fit(course.part(rows), name, columns).logits(course.sequences))
    targets, *masks = (torch.from_numpy(each).to(said[0].device) for each in (course.targets, *groups))
    return fit(course, "top", None, Experts(torch.where(masks[0], said[0], said[1]), targets, masks))


class _Fitting:
    def __init__(
        self,
        top: Top,
        course: Course,
        settings: ClassifierSettings,
        seed: int,
        columns: np.ndarray | None,
        experts: Experts | None,
    ) -> None:
        """An expert learns only the labels in the mask `columns`."""
        self._top, self._course, self._settings, self._experts = top, course, settings, experts
        self._random = np.random.default_rng(seed)
        self._columns = slice(None) if columns is None else np.flatnonzero(columns)
        targets, weights = course.targets, course.weights[:, None] * np.ones(course.targets.shape)
        if settings.class_weights:
            weights *= class_weights(targets, multi_label=course.multi_label)
        self._targets = self._tensor(targets[:, self._columns])
        self._weights = self._tensor((weights / weights.mean())[:, self._columns]).float()
        self._objective = Objective(settings, competing=not course.multi_label)
        self._bank = MemoryBank(self._targets.shape[1], top.head.width) if settings.memory_bank else None
        self.steps = min(settings.max_steps, -(-settings.epochs * len(targets) // settings.batch_size))

    def run(self, checkpoint: Checkpoint | None, advance: Callable[[int], None]) -> Top:
        top, settings = self._top, self._settings
        trainer = Trainer(
            nn.ModuleList(each for each in (top, self._objective, self._bank, self._experts) if each),
            top.stem.device,
            self.steps,
            settings.learning_rate,
            "`classifiers.learning_rate`",
            rates=layer_rates(top.stack, settings.layer_decay) | top.rates,
            checkpoint=checkpoint,
        )
        trainer.run(enumerate(self._batches()), self._loss, advance)
        trainer.save(finished=True)
        return top

    @torch.no_grad()
    def prepare_head(self) -> None:
        course, head = self._course, self._top.head
        rows = self._rows_to_study()
        sequences = [course.sequences[row] for row in rows.tolist()]
        self._top.centre_on(sequences)
        vectors = self._top.vectors(sequences)
        head.study(vectors, self._tensor(course.targets[rows]))
        if course.multi_label:  # Or the few steps would go on learning that most labels are absent.
            shares = self._tensor((course.targets.sum(axis=0) + 0.5) / (len(course.targets) + 1))
            head.bias.add_(shares.logit().float() - head(vectors).mean(dim=0))

    def _rows_to_study(self) -> np.ndarray:
        """A sample would miss the rare labels, whose prototypes need rows as much as any."""
        rows = self._random.permutation(len(self._course.targets))
        if not isinstance(self._top.head, PrototypeHead):
            return rows[:_ROWS_STUDIED]
        firsts = [rows[carries][:_ROWS_A_PROTOTYPE] for carries in self._course.targets[rows].T]
        return np.unique(np.concatenate(firsts))

    def _batches(self) -> Iterator[np.ndarray]:
        targets, size = self._course.targets, self._settings.batch_size
        if self._experts:
            chances = class_weights(targets, multi_label=False)[:, 0]
            rows = self._random.choice(len(targets), self.steps * size, p=chances / chances.sum())
        else:
            epochs = -(-self.steps * size // len(targets))
            rows = np.concatenate([self._random.permutation(len(targets)) for _ in range(epochs)])
        return iter(rows[: self.steps * size].reshape(self.steps, size))

    def _loss(self, batch: tuple[int, np.ndarray]) -> Tensor:
        (step, rows), settings = batch, self._settings
        climb = self._top.climb([self._course.sequences[row] for row in rows.tolist()])
        places, weights = self._tensor(rows), self._weights[rows]
        if self._experts:
            weights = weights * self._experts.row_weights(places, step / self.steps)[:, None]
        truth = self._truth(self._targets[rows], weights)
        steadied = self._among(rows, settings.r_drop_rows)
        loss, vectors, logits = self._objective(
            replace(climb, head=self._head), replace(truth, steadied=steadied)
        )
        if settings.mixup and int((own := self._among(rows, settings.mixup_rows)).sum()) > 1:
            loss = loss + own.float().mean() * self._mixup_loss(
                vectors[own], truth.targets[own], weights[own]
            )
        if self._bank:
            loss = loss + settings.memory_bank * self._bank(vectors, truth.targets)
        return loss + self._experts(logits, places) if self._experts else loss

    def _mixup_loss(self, vectors: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """Mixing two losses is mixing their targets, and works for any of our losses."""
        mixture, partners, share = mixed(vectors, self._settings.mixup)
        logits = self._head(mixture)
        own = self._objective.loss_of(logits, self._truth(targets, weights))
        other = self._objective.loss_of(logits, self._truth(targets[partners], weights[partners]))
        return share * own + (1 - share) * other

    def _head(self, vectors: Tensor) -> Tensor:
        return self._top.head(vectors)[:, self._columns]

    def _truth(self, targets: Tensor, weights: Tensor) -> Truth:
        return Truth(targets, [targets.shape[1]] * len(targets), weights)

    def _among(self, rows: np.ndarray, which: Rows) -> Tensor:
        in_tail = self._course.targets[rows][:, self._course.tail].any(axis=1)
        return self._tensor(in_tail | (which == "all"))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._top.stem.device)
