"""Training a backbone further on unlabelled texts, in a run that can be stopped and taken up again."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch

from paircore.errors import DataError, SetupError
from paircore.progress import Progress
from pairtrain.loop import Trainer
from pairtrain.pretraining.language_model import LanguageModel
from pairtrain.pretraining.passages import MaskedBatch, cut_passages, endless_batches, mask_tokens
from pairtrain.pretraining.plan import Plan
from pairtrain.pretraining.run_folder import RunFolder

_PASSAGE_TOKENS = 128
_HELD_OUT_BATCHES, _HELD_OUT_BATCH_SIZE = 8, 16
_LEAST_SECONDS_BETWEEN_SAVES = 10.0
_MOST_TIME_ON_SAVES = 0.04


@dataclass
class _Position:
    loss_before: float
    steps: int = 0
    seconds: float = 0.0


class Pretrainer:
    """Runs masked language modelling, SimCSE or both, and measures the held-out loss before and after."""

    def __init__(
        self,
        model: LanguageModel,
        texts: Sequence[str],
        held_out: Sequence[str],
        plan: Plan,
        device: torch.device,
        progress: Progress,
    ) -> None:
        self._model, self._plan, self._progress = model, plan, progress
        self._simcse = plan.simcse or model.word_head is None
        self._passages, self._held_out = (
            cut_passages(some, model.tokens, min(_PASSAGE_TOKENS, model.positions) - 2)
            for some in (texts, held_out)
        )
        if min(len(self._passages), len(self._held_out)) < 2:
            raise DataError("The backbone finds no words in most of these texts. Check --text-col.")
        self._steps_a_pass = -(-len(self._passages) // plan.batch_size)
        self._at = _Position(0.0)
        self._trainer = Trainer(
            model.model.requires_grad_(True),
            device,
            lambda: self._share_done(steps_ahead=0.5),
            plan.learning_rate,
            "--learning-rate",
        )

    def run(self, folder: RunFolder) -> dict[str, Any]:
        self._start(folder)
        try:
            with self._progress.step("Pre-training, in per cent", 100 - self._percent_done()) as advance:
                loss_of = partial(self._model.loss, simcse=self._simcse)
                self._trainer.run(self._batches(folder, advance), loss_of, lambda _: None)
            loss_after = self._held_out_loss()
        except (KeyboardInterrupt, SystemExit):
            self._save(folder)
            self._progress.note(
                f"Stopped after step {self._at.steps:,}. The same command goes on from there."
            )
            raise
        except torch.OutOfMemoryError as error:
            raise SetupError("The GPU ran out of memory. Lower --batch-size, or use --device cpu.") from error
        report = {
            "loss": "simcse" if self._model.word_head is None else "masked_tokens",
            "loss_before": self._at.loss_before,
            "loss_after": loss_after,
            "steps": self._at.steps,
            "minutes": self._at.seconds / 60,
            "passes": self._at.steps / self._steps_a_pass,
        }
        folder.finish(self._model.save, report)
        return report

    def _start(self, folder: RunFolder) -> None:
        state, position = folder.checkpoint.load()
        if position:
            self._trainer.restore(state)
            self._at = _Position(**position)
            self._progress.note(
                f"Resuming after step {self._at.steps:,}, {self._share_done():.0%} of the run."
            )
        else:
            self._at = _Position(self._held_out_loss())
        self._progress.note(f"Held-out loss before: {self._at.loss_before:.4g}")
        folder.begin()

    def _batches(self, folder: RunFolder, advance: Callable[[int], None]) -> Iterator[MaskedBatch]:
        """Each depends on the seed and its number alone, so a resumed run takes the same steps."""
        at, plan = self._at, self._plan
        started, save_at = time.monotonic() - at.seconds, time.monotonic() + _LEAST_SECONDS_BETWEEN_SAVES
        for passages in islice(endless_batches(self._passages, plan.batch_size, plan.seed), at.steps, None):
            if (shown := self._percent_done()) == 100:
                return
            if (now := time.monotonic()) >= save_at:
                self._save(folder)
                took = time.monotonic() - now
                save_at = now + max(_LEAST_SECONDS_BETWEEN_SAVES, took / _MOST_TIME_ON_SAVES)
            random = np.random.default_rng([plan.seed, at.steps, 1])
            torch.manual_seed(random.integers(2**32))
            yield self._mask(passages, random, simcse=self._simcse)
            at.steps, at.seconds = at.steps + 1, time.monotonic() - started
            advance(self._percent_done() - shown)

    def _save(self, folder: RunFolder) -> None:
        folder.checkpoint.save(self._trainer.state(), asdict(self._at))

    def _share_done(self, steps_ahead: float = 0.0) -> float:
        return self._plan.share_done(self._at.steps + steps_ahead, self._at.seconds, self._steps_a_pass)

    def _percent_done(self) -> int:
        return min(100, int(100 * self._share_done()))

    def _mask(self, passages: list[np.ndarray], random: np.random.Generator, *, simcse: bool) -> MaskedBatch:
        padding = self._model.model.config.pad_token_id or 0
        return mask_tokens(passages * 2 if simcse else passages, self._model.tokens, padding, random)

    @torch.no_grad()
    def _held_out_loss(self) -> float:
        """At the same masked tokens each time. It is SimCSE's only for a model that can't name tokens."""
        random, simcse = np.random.default_rng(self._plan.seed), self._model.word_head is None
        count = min(_HELD_OUT_BATCHES, -(-len(self._held_out) // _HELD_OUT_BATCH_SIZE))
        self._model.model.eval()
        losses, weights = [], []
        with self._progress.step("Measuring the held-out loss", count) as advance:
            for passages in islice(endless_batches(self._held_out, _HELD_OUT_BATCH_SIZE, 0), count):
                batch = self._mask(passages, random, simcse=simcse)
                losses.append(self._model.loss(batch, simcse=simcse).item())
                weights.append(len(passages) if simcse else len(batch.labels))
                advance(1)
        return float(np.average(losses, weights=weights))
