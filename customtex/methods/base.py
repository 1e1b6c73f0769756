"""The interface of a method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from customtex.models.availability import Weights
from customtex.references.instances import InstanceReferences
from customtex.row_settings import Settings
from customtex.tasks.artifact import Artifact, OutputFile
from customtex.tasks.bake import BakeResult
from customtex.tasks.base import Steps, Task, TaskCache
from customtex.tasks.inputs import EarlierTexture, HashedReferences, Hasher
from customtex.tasks.keeping import Keeping
from customtex.tasks.pack import PackTask
from customtex.tasks.prepare import SceneFacts


@dataclass(frozen=True)
class TextureRequest:
    """A prepared scene and its references, as a method is given them."""

    settings: Settings
    weights: Weights
    prepared: Artifact[SceneFacts]
    references: InstanceReferences
    earlier: EarlierTexture | None
    cache: TaskCache
    hasher: Hasher
    keeping: Keeping

    def hashed(self, references: InstanceReferences) -> HashedReferences:
        return HashedReferences.of(references, self.prepared.result.names, self.hasher)

    def packed(self, wanted: Sequence[float] | None = None) -> Steps[Artifact[SceneFacts]]:
        """The prepared scene, with each instance's texel density multiplied by its weight.

        A scene's own atlas stays. So does an earlier result's. What is kept gets no room.
        """
        facts = self.prepared.result
        kept = self.keeping.whole
        even = [1.0] * len(facts.names)
        weights = [
            0.0 if instance in kept else weight for instance, weight in enumerate(wanted or even)
        ]
        if self.earlier or facts.own_uvs is not False or weights == even or not any(weights):
            return self.prepared
        return (yield from self.cache.require(PackTask(self.prepared, tuple(weights))))


@dataclass(frozen=True)
class Textured:
    """What a method hands back: the baked scene, and what else there is to publish."""

    baked: Artifact[BakeResult]
    references: HashedReferences
    """Those that were followed, generated pictures included."""
    files: dict[str, OutputFile] = field(default_factory=dict)
    """Beside the baked ones, by their names in the scene's folder."""
    columns: dict[str, Any] = field(default_factory=dict)
    """For the results table."""
    instance_columns: dict[int, dict[str, Any]] = field(default_factory=dict)
    """For the instances table, by instance."""
    notes: list[str] = field(default_factory=list)
    """For the user."""


class Method(ABC):
    """A way from a prepared scene and its references to a baked texture."""

    tasks: ClassVar[tuple[type[Task[Any]], ...]]
    """Every kind of task that `texture` can yield."""
    main_task: ClassVar[type[Task[Any]]]
    """The one that decides the texture, and takes most of the time."""

    @abstractmethod
    def is_chosen(self, settings: Settings) -> bool:
        """Whether the settings ask for this method."""

    @abstractmethod
    def models(self, settings: Settings) -> list[str]:
        """The names of the settings that locate the pretrained models which it will load."""

    @abstractmethod
    def steps(self, settings: Settings) -> int:
        """Its cost in optimisation steps, for the ETA and for a dry run's estimate."""

    @abstractmethod
    def texture(self, request: TextureRequest) -> Steps[Textured]:
        """Requires its tasks from `request.cache`, in order."""
