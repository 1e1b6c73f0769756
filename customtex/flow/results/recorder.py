"""Fill in a row's lines of the tables, from what each of its steps has found."""

from collections.abc import Iterable, Mapping
from typing import Any

from customtex.flow.results.outcome import Outcome
from customtex.flow.results.records import InstanceResult
from customtex.flow.results.row_flags import overlap_notes
from customtex.methods.base import Textured
from customtex.redaction import Redactor, public_location
from customtex.references.instances import InstanceReferences
from customtex.tasks.evaluate import EvaluateTask, ScoreResult
from customtex.tasks.keeping import WHOLE
from customtex.tasks.prepare import SceneFacts


class Recorder:
    """Writes into an `Outcome`, and keeps local paths and secrets out of it."""

    def __init__(self, outcome: Outcome, redact: Redactor) -> None:
        self._result = outcome.result
        self._instances = outcome.instances
        self._redact = redact

    def references(self, facts: SceneFacts, references: InstanceReferences) -> None:
        """Gives each instance its line."""
        for name, reference in zip(facts.names, references.references, strict=True):
            picture = None
            if reference.image:
                self._redact.add_file(reference.image)
                picture = self._redact(reference.image)
            line = InstanceResult(self._result.id, name, picture, reference.prompt or None)
            self._instances.append(line)
        unreferenced = [facts.names[instance] for instance in references.unreferenced()]
        self._result.unreferenced = ", ".join(unreferenced)
        self.notes([*facts.notes, *overlap_notes(facts), *references.notes])

    def notes(self, added: Iterable[str]) -> None:
        notes = filter(None, [self._result.notes, *map(self._redact, added)])
        self._result.notes = "; ".join(notes) or None

    def texture(self, textured: Textured) -> None:
        self._result.update(textured.columns)
        self.notes(textured.notes)
        for number, line in enumerate(self._instances):
            baked = textured.baked.result.root[line.instance].model_dump(mode="json")
            if baked.pop("kept") == WHOLE:
                line.treatment = "kept"
            labels = baked.pop("labels") or {}
            line.update(baked | labels)
            line.update(textured.instance_columns.get(number, {}))

    def metrics(self, task: EvaluateTask, skipped: Mapping[str, str]) -> None:
        """The models that scored the row, and why each metric that is `skipped` is."""
        self._columns({f"{metric}_reason": reason for metric, reason in skipped.items()})
        locations = [public_location(getattr(task.config, model)) for model in task.models]
        self._result.metric_models = ", ".join(locations) or None

    def scores(self, scores: ScoreResult) -> None:
        self._columns(scores.scene)
        for metric, values in scores.instances.items():
            for instance, value in values.items():
                self._instances[instance].update({metric: value})

    def _columns(self, columns: Mapping[str, Any]) -> None:
        for name, value in columns.items():
            self._result.update({name: self._redact(value) if isinstance(value, str) else value})
