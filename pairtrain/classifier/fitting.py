"""Training one fold's classifier."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from paircore.progress import Progress
from paircore.settings.methods import ClassifierSettings, Rows
from pairtrain.checkpoint import Checkpoint
from pairtrain.classifier.model import FoldClassifier
from pairtrain.loop import Trainer
from pairtrain.methods.long_tail import Experts, MemoryBank
from pairtrain.methods.loss_weights import class_weights
from pairtrain.methods.regularisation import layer_rates, mixed
from pairtrain.objective import Objective, Targets


@dataclass(frozen=True)
class ClassifierDataset:
    """Tokenised rows with their targets and weights, for one fold's training."""

    sequences: list[list[int]]
    targets: np.ndarray
    weights: np.ndarray
    multi_label: bool
    tail: np.ndarray
    """A mask of the labels that are rare among the user's own rows."""

    def part(self, rows: np.ndarray) -> "ClassifierDataset":
        sequences = [self.sequences[row] for row in np.flatnonzero(rows).tolist()]
        return replace(self, sequences=sequences, targets=self.targets[rows], weights=self.weights[rows])


def fit_fold(
    new_model: Callable[[], FoldClassifier],
    dataset: ClassifierDataset,
    settings: ClassifierSettings,
    seed: int,
    checkpoint: Checkpoint | None,
    progress: Progress,
    title: str,
) -> FoldClassifier:
    def fit(
        own: ClassifierDataset, name: str, columns: np.ndarray | None, experts: Experts | None = None
    ) -> FoldClassifier:
        torch.manual_seed(seed)
        fitting = _Fitting(new_model(), own, settings, seed, columns, experts)
        with progress.step("Preparing the classifier's head"):
            fitting.prepare_head()
        with progress.step(title + f", {name}" * (columns is not None), fitting.steps) as advance:
            return fitting.run(checkpoint and checkpoint.part(name.replace(" ", "-")), advance)

    if not settings.lfme:
        return fit(dataset, "top", None)
    groups, logits = [~dataset.tail, dataset.tail], []
    for name, columns in zip(("head expert", "tail expert"), groups, strict=True):
        rows = np.asarray(dataset.targets[:, columns].any(axis=1))
        logits.append(fit(dataset.part(rows), name, columns).logits(dataset.sequences))
    targets, *masks = (torch.from_numpy(each).to(logits[0].device) for each in (dataset.targets, *groups))
    return fit(dataset, "top", None, Experts(torch.where(masks[0], logits[0], logits[1]), targets, masks))


class _Fitting:
    def __init__(
        self,
        model: FoldClassifier,
        dataset: ClassifierDataset,
        settings: ClassifierSettings,
        seed: int,
        columns: np.ndarray | None,
        experts: Experts | None,
    ) -> None:
        """An expert learns only the labels in the mask `columns`."""
        self._model, self._dataset, self._settings, self._experts = model, dataset, settings, experts
        self._random = np.random.default_rng(seed)
        self._columns = slice(None) if columns is None else np.flatnonzero(columns)
        targets, weights = dataset.targets, dataset.weights[:, None] * np.ones(dataset.targets.shape)
        if settings.class_weights:
            weights *= class_weights(targets, multi_label=dataset.multi_label)
        self._targets = self._tensor(targets[:, self._columns])
        self._weights = self._tensor((weights / weights.mean())[:, self._columns]).float()
        self._objective = Objective(settings, competing=not dataset.multi_label)
        self._bank = MemoryBank(self._targets.shape[1], model.head.width) if settings.memory_bank else None
        self.steps = min(settings.max_steps, -(-settings.epochs * len(targets) // settings.batch_size))

    def run(self, checkpoint: Checkpoint | None, advance: Callable[[int], None]) -> FoldClassifier:
        model, settings = self._model, self._settings
        trainer = Trainer(
            nn.ModuleList(each for each in (model, self._objective, self._bank, self._experts) if each),
            model.frozen_layers.device,
            self.steps,
            settings.learning_rate,
            "`classifiers.learning_rate`",
            rates=layer_rates(model.stack, settings.layer_decay) | model.rates,
            checkpoint=checkpoint,
        )
        trainer.run(enumerate(self._batches()), self._loss, advance)
        trainer.save(finished=True)
        return model

    @torch.no_grad()
    def prepare_head(self) -> None:
        dataset, head = self._dataset, self._model.head
        rows = head.sample(self._random.permutation(len(dataset.targets)), dataset.targets)
        sequences = [dataset.sequences[row] for row in rows.tolist()]
        self._model.centre_on(sequences)
        vectors = self._model.vectors(sequences)
        head.initialise(vectors, self._tensor(dataset.targets[rows]))
        if dataset.multi_label:  # Or the few steps would go on learning that most labels are absent.
            shares = self._tensor((dataset.targets.sum(axis=0) + 0.5) / (len(dataset.targets) + 1))
            head.bias.add_(shares.logit().float() - head(vectors).mean(dim=0))

    def _batches(self) -> Iterator[np.ndarray]:
        targets, size = self._dataset.targets, self._settings.batch_size
        if self._experts:
            probabilities = class_weights(targets, multi_label=False)[:, 0]
            rows = self._random.choice(len(targets), self.steps * size, p=probabilities / probabilities.sum())
        else:
            epochs = -(-self.steps * size // len(targets))
            rows = np.concatenate([self._random.permutation(len(targets)) for _ in range(epochs)])
        return iter(rows[: self.steps * size].reshape(self.steps, size))

    def _loss(self, batch: tuple[int, np.ndarray]) -> Tensor:
        (step, rows), settings = batch, self._settings
        forward_pass = self._model.forward_pass([self._dataset.sequences[row] for row in rows.tolist()])
        places, weights = self._tensor(rows), self._weights[rows]
        if self._experts:
            weights = weights * self._experts.row_weights(places, step / self.steps)[:, None]
        targets = self._as_targets(self._targets[rows], weights)
        r_drop_rows = self._among(rows, settings.r_drop_rows)
        loss, vectors, logits = self._objective(
            replace(forward_pass, head=self._head), replace(targets, r_drop_rows=r_drop_rows)
        )
        if settings.mixup and int((own := self._among(rows, settings.mixup_rows)).sum()) > 1:
            loss = loss + own.float().mean() * self._mixup_loss(
                vectors[own], targets.values[own], weights[own]
            )
        if self._bank:
            loss = loss + settings.memory_bank * self._bank(vectors, targets.values)
        return loss + self._experts(logits, places) if self._experts else loss

    def _mixup_loss(self, vectors: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """Mixing two losses is mixing their targets, and works for any of our losses."""
        mixture, partners, share = mixed(vectors, self._settings.mixup)
        logits = self._head(mixture)
        own = self._objective.loss_of(logits, self._as_targets(targets, weights))
        other = self._objective.loss_of(logits, self._as_targets(targets[partners], weights[partners]))
        return share * own + (1 - share) * other

    def _head(self, vectors: Tensor) -> Tensor:
        return self._model.head(vectors)[:, self._columns]

    def _as_targets(self, targets: Tensor, weights: Tensor) -> Targets:
        return Targets(targets, [targets.shape[1]] * len(targets), weights)

    def _among(self, rows: np.ndarray, which: Rows) -> Tensor:
        in_tail = self._dataset.targets[rows][:, self._dataset.tail].any(axis=1)
        return self._tensor(in_tail | (which == "all"))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._model.frozen_layers.device)
